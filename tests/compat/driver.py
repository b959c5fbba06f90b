"""Real clients, each inside a small program that obeys the same commands.

A driver reads one JSON object per line, whose `do` names the command, and answers each with one
line: `{}`, a result, or `{"error": TEXT}`. It has at most one producer and one consumer, and keeps
its client's defaults unless a field asks otherwise.

| `do` | Fields | Does |
|---|---|---|
| producer | `codec`, `durable`, `transactional_id`, all optional | Replaces the producer |
| send | `topic`, `partition`, `records` | Awaits all, and answers with the first `offset` |
| consumer | `group`, `topic`, `isolation`; `cooperative`, `transactional`, `kip848` | Joins |
| begin, commit, abort | | A transaction, with the offsets of a `transactional` consumer |
| guess | | Answers with the `version` for which franz-go's producer takes the broker |
| close | | Commits as the client does when it closes, leaves the group and exits |

A `durable` producer uses acks=all and idempotence, and retries until an election is over. The
consumer prints a line with `partition`, `offset`, `key`, `value` and `headers` for each record.
"""

import json
import os
import queue
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from batches import CODECS
from harness import KAFKA, ROOT, run, wait_for
from jvm import QUICK_JVM

SOURCES = ROOT / "tests/compat/drivers"
BUILT = ROOT / "build/compat"
PATIENCE = 90


@dataclass(frozen=True)
class Library:
    command: Sequence[object]
    codecs: Sequence[str] = tuple(CODECS)
    may_cooperate: bool = False  # Has a cooperative assignor to choose instead of its default.
    commits_to_successor: bool = True  # If its transaction coordinator dies.


_PYTHON = BUILT / "venv/bin/python"
_LIBRDKAFKA = SOURCES / "python/librdkafka_driver.py"
LIBRARIES = {
    "java": Library(["java", *QUICK_JVM, "Driver"], may_cooperate=True),
    "librdkafka-debian": Library(["/usr/bin/python3", _LIBRDKAFKA], may_cooperate=True),
    "confluent-kafka": Library([_PYTHON, _LIBRDKAFKA], may_cooperate=True),
    "franz-go": Library([BUILT / "go-driver", "franz-go"]),
    "sarama": Library([BUILT / "go-driver", "sarama"]),
    "kafka-python": Library(
        [_PYTHON, SOURCES / "python/kafka_python_driver.py"], commits_to_successor=False
    ),
    "kafkajs": Library(["node", SOURCES / "node/driver.js"], codecs=("none", "gzip")),
}

# Those that have group.protocol=consumer, and every way in which a client can be in a group.
KIP848 = {f"{name}-kip848": LIBRARIES[name] for name in ("java", "confluent-kafka", "franz-go")}
MEMBERS = LIBRARIES | KIP848


def install_drivers() -> dict[str, str]:
    """Returns the environment in which they run."""
    run("make", "-C", SOURCES.parent, timeout=1800)
    jars = run(KAFKA, "classpath").stdout.strip()
    paths = {"CLASSPATH": f"{BUILT}/java:{jars}", "NODE_PATH": f"{BUILT}/node/node_modules"}
    return {**os.environ, **paths}


def record(value: str | None, key: str | None = None, **headers: str) -> dict[str, Any]:
    return {"key": key, "value": value, "headers": [list(pair) for pair in headers.items()]}


class ClientError(Exception):
    """What the client reported to its application."""


class Driver:
    def __init__(
        self, command: Sequence[object], environment: Mapping[str, str], log: Path
    ) -> None:
        self.kip848 = False
        self.records: list[Any] = []
        self._replies: queue.Queue[Any] = queue.Queue()
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def do(self, verb: str, **fields: Any) -> Any:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"do": verb, **fields}).encode() + b"\n")
        self._process.stdin.flush()
        try:
            reply = self._replies.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError(f"the client is stuck in `{verb}`") from None
        assert reply is not None, f"the driver ended during `{verb}`"
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply

    def write(self, topic: str, *values: str, partition: int = 0) -> int:
        records = [record(value) for value in values]
        return int(self.do("send", topic=topic, partition=partition, records=records)["offset"])

    def subscribe(
        self, group: str, topic: str, isolation: str = "read_committed", **options: bool
    ) -> None:
        options["kip848"] = self.kip848
        chosen = {option: True for option, wanted in options.items() if wanted}
        self.do("consumer", group=group, topic=topic, isolation=isolation, **chosen)

    def values(self, partition: int = 0) -> list[str]:
        return [r["value"] for r in list(self.records) if r["partition"] == partition]

    def await_value(self, value: str, partition: int = 0) -> list[str]:
        """Returns all that the consumer has got from that partition by then."""
        self._await(lambda: value in self.values(partition), f"{value!r} in partition {partition}")
        return self.values(partition)

    def await_records(self, count: int) -> list[Any]:
        self._await(lambda: len(self.records) >= count, f"{count} records")
        return list(self.records)

    def close(self) -> None:
        self.do("close")
        assert self._process.wait(PATIENCE) == 0
        self._reader.join()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def _await(self, condition: Any, what: str) -> None:
        wait_for(lambda: condition() or self.has_ended(), what, PATIENCE)
        assert condition(), f"the driver ended before it got {what}"

    def _read(self) -> None:
        assert self._process.stdout
        for line in map(json.loads, self._process.stdout):
            (self.records.append if "partition" in line else self._replies.put)(line)
        self._replies.put(None)


class Drivers:
    """Starts drivers against one cluster. `close` ends them and prints what they complained of."""

    def __init__(self, bootstrap: str, environment: Mapping[str, str], logs: Path) -> None:
        self._bootstrap = bootstrap
        self._environment = environment
        self._logs = logs
        self._started: list[Driver] = []

    def start(self, library: str) -> Driver:
        driver = self.launch(library, *MEMBERS[library].command, self._bootstrap)
        driver.kip848 = library in KIP848
        return driver

    def producer(self, library: str, **fields: Any) -> Driver:
        driver = self.start(library)
        driver.do("producer", **fields)
        return driver

    def consumer(self, library: str, group: str, topic: str, **options: Any) -> Driver:
        driver = self.start(library)
        driver.subscribe(group, topic, **options)
        return driver

    def launch(self, name: str, *command: object) -> Driver:
        self._started.append(driver := Driver(command, self._environment, self._logs / name))
        return driver

    def close(self) -> None:
        for driver in self._started:
            driver.kill()
        for log in sorted(self._logs.iterdir()):
            lines = log.read_text(errors="replace").splitlines()[-30:]
            print(f"--- {log}", *(line[:400] for line in lines), sep="\n")
