"""Highwater and Apache Kafka take turns, so that a drift in the machine's speed falls on both."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from results import Row, progress, ratio_row
from usage import await_quiet

OURS, KAFKA, LIMIT = "Highwater", "Kafka", "bare pipeline"


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    target: str = ""  # For how many times better than Kafka's it is.

    def advantage(self, name: str, one: Row, other: Row, target: str = "") -> Row:
        more_is_better = self.unit in ("records/s", "MB/s")
        top, bottom = (one, other) if more_is_better else (other, one)
        return ratio_row(f"{self.name}: {name}", top, bottom, target)


@dataclass
class Contest:
    repeat: int
    rows: list[Row] = field(default_factory=list)

    def compare(self, figures: list[Figure], runs: Mapping[str, Callable[[], list[float]]]) -> None:
        """A system's run gives a sample of each figure."""
        table = [{name: Row(f"{f.name}: {name}", f.unit) for name in runs} for f in figures]
        for _ in range(self.repeat):
            for system, run in runs.items():
                await_quiet()  # Or what one system has left to do would slow the next.
                for rows, sample in zip(table, run(), strict=True):
                    rows[system].samples.append(sample)
                    progress(f"{rows[system].name}: {sample:.6g} {rows[system].unit}")
        for figure, rows in zip(figures, table, strict=True):
            ratios = [figure.advantage("ahead of Kafka", rows[OURS], rows[KAFKA], figure.target)]
            if LIMIT in rows:
                ratios.append(figure.advantage("share of the limit", rows[OURS], rows[LIMIT]))
            for ratio in ratios:
                progress(f"{ratio.name}: {statistics.median(ratio.samples):.3g}")
            self.rows += [*rows.values(), *ratios]
