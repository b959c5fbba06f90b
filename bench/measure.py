"""Measures a local cluster, and Apache Kafka beside it. Run it on a quiet machine."""

import argparse
import contextlib
import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from client import LATEST, Client
from harness import BROKERS, KAFKA, Cluster, repeat_flag, run
from jvm import Java, writing_numbers

TOPIC = "bench"
PARTITIONS = 6
RECORD_BYTES = 1024

# Writing to pages that were just freed is several times faster than to fresh ones, so a log that
# only grows would measure the machine's memory. Both systems therefore keep deleting segments.
TOPIC_SETTINGS = {"min.insync.replicas": 2, "segment.bytes": 16 << 20, "retention.bytes": 32 << 20}
PROMPT_RETENTION = {"log.retention.check.interval.ms": 500}
KAFKA_SETTINGS = {
    **PROMPT_RETENTION,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 200,  # 0 would keep its scheduler busy.
}


@dataclass
class Row:
    name: str
    unit: str
    samples: list[float] = field(default_factory=list)


def progress(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def cpu_seconds(pids: Iterable[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def measure_start(options: argparse.Namespace, scratch: Path) -> list[Row]:
    row = Row("`up` in a new directory, to ready", "ms")
    for number in range(options.starts):
        with contextlib.closing(Cluster(scratch / str(number))) as cluster:
            started = time.monotonic()
            cluster.up()
            row.samples.append(1000 * (time.monotonic() - started))
            client = Client(cluster.live_brokers)
            client.create_topic(TOPIC)  # Refused unless all three brokers really are ready.
            client.write(TOPIC, b"ready")
    return [row]


def measure_idle(options: argparse.Namespace, scratch: Path) -> list[Row]:
    with contextlib.closing(Cluster(scratch / "cluster")) as cluster:
        cluster.up()
        Client(cluster.live_brokers).create_topic(TOPIC, PARTITIONS)
        pids = [cluster.processes[broker].pid for broker in BROKERS]
        before = {pid: cpu_seconds([pid]) for pid in pids}
        time.sleep(options.idle)
        shares = [100 * (cpu_seconds([pid]) - before[pid]) / options.idle for pid in pids]
        return [
            Row("Idle broker: resident memory", "MB", [resident_megabytes(pid) for pid in pids]),
            Row("Idle broker: CPU", "% of a core", shares),
        ]


def measure_failover(options: argparse.Namespace, scratch: Path) -> list[Row]:
    """As seen by Kafka's Java producer, with its default settings."""
    row = Row("Longest gap in acknowledgements after a leader's SIGKILL", "ms")
    java = Java(scratch / "classes")
    with contextlib.closing(Cluster(scratch / "cluster")) as cluster:
        cluster.up()
        client = Client(cluster.live_brokers)
        client.create_topic(TOPIC)
        with writing_numbers(java, cluster.bootstrap, TOPIC, 1, {}) as writer:
            for _ in range(options.kills):
                leader = client.await_serving(TOPIC, isr=BROKERS)
                writer.await_progress(1000)
                last_before = len(writer.acknowledged) - 1
                cluster.kill(leader)
                writer.await_progress(1000)
                times = [ack.nanoseconds for ack in writer.acknowledged[last_before:]]
                row.samples.append(max(b - a for a, b in itertools.pairwise(times)) / 1e6)
                cluster.up()
    return [row]


class Contender:
    """A running cluster of either system, and its results."""

    def __init__(self, name: str, directory: Path) -> None:
        description = json.loads((directory / "cluster.json").read_text())
        brokers = {n["id"]: n["kafka"] for n in description["nodes"] if "broker" in n["roles"]}
        self.name = name
        self.rate = Row(f"producer-perf-test, {name}", "records/s")
        self.cpu = Row(f"CPU of all nodes meanwhile, {name}", "s/GB")
        self._bootstrap = description["bootstrap"]
        self._pids = [node["pid"] for node in description["nodes"]]
        self._client = Client(lambda: brokers)
        self._client.create_topic(TOPIC, PARTITIONS, TOPIC_SETTINGS)

    def warm(self, seconds: float) -> None:
        progress(f"warming {self.name} for {seconds:g} s")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._produce(10**12, timeout=seconds)

    def measure(self, records: int) -> None:
        written, cpu = self._written(), cpu_seconds(self._pids)
        summary = self._produce(records, timeout=3600).splitlines()[-1]
        self.cpu.samples.append((cpu_seconds(self._pids) - cpu) / (records * RECORD_BYTES / 1e9))
        progress(f"{self.name}: {summary}")
        # The tool ends with status 0 even if sends failed.
        rate = re.match(rf"{records} records sent, ([\d.]+) records/sec", summary)
        if not rate or self._written() - written < records:
            sys.exit(f"bench: {self.name} did not take all {records} records")
        self.rate.samples.append(float(rate[1]))

    def _written(self) -> int:
        return sum(self._client.list_offset(TOPIC, LATEST, p).offset for p in range(PARTITIONS))

    def _produce(self, records: int, timeout: float) -> str:
        where = ["--bootstrap-server", self._bootstrap, "--topic", TOPIC]
        load = ["--num-records", records, "--record-size", RECORD_BYTES, "--throughput", -1]
        arguments = [*where, *load, "--command-property", "acks=all"]
        return run(KAFKA, "tool", "producer-perf-test", *arguments, timeout=timeout).stdout


@contextlib.contextmanager
def running_kafka(directory: Path) -> Iterator[None]:
    progress("starting Apache Kafka")
    try:
        run(KAFKA, "up", "--dir", directory, *repeat_flag("--set", KAFKA_SETTINGS), timeout=1200)
        yield
    finally:
        run(KAFKA, "down", "--dir", directory, check=False)


def measure_throughput(options: argparse.Namespace, scratch: Path) -> list[Row]:
    """The two take turns, so that a drift in the machine's speed falls on both."""
    with running_kafka(scratch / "kafka"), contextlib.closing(Cluster(scratch / "ours")) as cluster:
        cluster.up("--no-audit", settings=PROMPT_RETENTION)
        ours, kafka = Contender("Highwater", cluster.dir), Contender("Kafka", scratch / "kafka")
        ours.warm(min(options.warmup, 10))  # Only until retention has begun.
        kafka.warm(options.warmup)
        for _ in range(options.repeat):
            kafka.measure(options.records)
            ours.measure(options.records)
    ratios = [a / b for a, b in zip(ours.rate.samples, kafka.rate.samples, strict=True)]
    ratio = Row("producer-perf-test, Highwater / Kafka", "times", ratios)
    return [ours.rate, kafka.rate, ratio, ours.cpu, kafka.cpu]


PARTS: dict[str, Callable[[argparse.Namespace, Path], list[Row]]] = {
    "start": measure_start,
    "idle": measure_idle,
    "failover": measure_failover,
    "throughput": measure_throughput,
}


def print_table(rows: list[Row]) -> None:
    table = [["Measure", "Unit", "Median", "Lowest", "Highest", "Samples"], ["---"] * 6]
    for row in rows:
        figures = (statistics.median(row.samples), min(row.samples), max(row.samples))
        shown = [f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}" for figure in figures]
        table.append([row.name, row.unit, *shown, str(len(row.samples))])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")


def duration(text: str) -> float:
    match = re.fullmatch(r"([1-9]\d*)(ms|s|m)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 500ms, 30s or 2m")
    return int(match[1]) * {"ms": 0.001, "s": 1, "m": 60}[match[2]]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    for flag, kind, default, meaning in [
        ("--starts", count, "10", "start: how many"),
        ("--idle", duration, "30s", "idle: for how long"),
        ("--kills", count, "10", "failover: how many"),
        ("--warmup", duration, "3m", "throughput: load before measuring; Kafka needs all 3m"),
        ("--records", count, "1000000", "throughput: records of 1 KiB in each run"),
        ("--repeat", count, "3", "throughput: runs against each system"),
    ]:
        parser.add_argument(flag, type=kind, default=default, help=f"{meaning} ({default})")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; they are {', '.join(PARTS)}")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the clusters are stopped.
    rows = []
    try:
        for part in options.parts or PARTS:
            progress(part)
            with tempfile.TemporaryDirectory(prefix="highwater-bench-") as scratch:
                rows += PARTS[part](options, Path(scratch))
    finally:
        print_table(rows)


if __name__ == "__main__":
    main()
