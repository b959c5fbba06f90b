"""The result of an audit or of a run of `chaos`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


# Not a dict, since `json` and `pprint` would print a dict that is false as `{}`.
class Report(Mapping[str, Any]):
    """The command's JSON document. As a string it is the findings, and where the replay is.

    It is true only if `assert_ok` would pass, so that `assert highwater.audit()` can fail.
    """

    def __init__(self, document: dict[str, Any], replay: Path, output: str = "") -> None:
        self.document = document
        self.replay = replay
        self._output = output

    def __getitem__(self, key: str) -> Any:
        return self.document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.document)

    def __len__(self) -> int:
        return len(self.document)

    def __bool__(self) -> bool:
        return self.verdict == "ok" and self["acknowledged"] > 0

    @property
    def verdict(self) -> str:
        """`ok`, `failed` or `inconclusive`."""
        return str(self["verdict"])

    def assert_ok(self) -> None:
        """Fails unless the verdict is `ok`, and about at least one acknowledged record."""
        __tracebackhide__ = True
        self._assert_verdict("ok")
        if not self:
            raise AssertionError(
                "no record was acknowledged, so `ok` shows nothing; do the clients use this "
                f"cluster?\n\n{self}"
            )

    def _assert_verdict(self, wanted: str) -> None:
        __tracebackhide__ = True
        if self.verdict != wanted:
            raise AssertionError(f"the verdict is {self.verdict}, not {wanted}\n\n{self}")
        if wanted == "failed" and not any(finding["fails"] for finding in self["findings"]):
            raise AssertionError(
                f"the run failed, but with no finding; does the service still work?\n\n{self}"
            )

    def __repr__(self) -> str:
        return f"<Report: {self.verdict}, with {self['acknowledged']} records acknowledged>"

    def __str__(self) -> str:
        parts = [self["text"].strip(), self._output, f"Replay: {self.replay}"]
        return "\n\n".join(part for part in parts if part)
