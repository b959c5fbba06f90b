"""Kafka's producer-perf-test against Highwater and against Apache Kafka."""

import argparse
import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from client import LATEST, Client
from harness import KAFKA, Cluster, repeat_flag, run
from results import Row, progress
from usage import cpu_seconds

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
