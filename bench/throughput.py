"""Highwater against a warm Apache Kafka. They take turns, so a drift in speed falls on both."""

import argparse
import contextlib
import itertools
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import load
from harness import BROKERS, KAFKA, Cluster, KafkaCluster, run
from results import Row, progress, ratio_row
from usage import cpu_seconds, peak_resident_megabytes

KAFKA_SETTINGS = {
    **load.PROMPT_RETENTION,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 200,  # 0 would keep its scheduler busy.
}

# For Kafka's tools, as `highwater bench` has it: a log that only grew would measure the machine.
SHORT_LOG = {"min.insync.replicas": 2, "segment.bytes": 16 << 20, "retention.bytes": 32 << 20}
TOOL_TOPIC = "tool"
ROUND_TRIPS = 30_000
LEAD_IN_SECONDS = 4  # Of each run, until retention frees pages as fast as they are needed.
WARMING_SECONDS = 8  # Of each kind of work in turn.


@dataclass
class Work:
    name: str
    options: list[str]
    key: str
    unit: str
    target: str


SMALL = ["--partitions", "30", "--record-size", "100B", *load.ONE_AT_A_TIME]
WORKS = [
    Work("30 connections, 100 B each", SMALL, "records_per_second", "records/s", ">= 5"),
    Work("16 KiB batches", [], "mb_per_second", "MB/s", ">= 5"),
    Work("512 KiB batches", ["--set", "batch.size=524288"], "mb_per_second", "MB/s", ">= 1.5"),
    Work("One record in flight, median", load.ONE_RECORD, "p50_ms", "ms", "<= 0.5"),
    Work("500 records/s, p99", ["--rate", "500"], "p99_ms", "ms", "<= 0.25"),
]


def producer_perf_test(cluster: Cluster, records: int) -> float:
    load.create_topic(cluster, TOOL_TOPIC, 6, SHORT_LOG)
    where = ["--bootstrap-server", cluster.bootstrap, "--topic", TOOL_TOPIC]
    amount = ["--num-records", records, "--record-size", load.RECORD_BYTES, "--throughput", -1]
    output = run(KAFKA, "tool", "producer-perf-test", *where, *amount, timeout=3600).stdout
    rate = re.search(rf"^{records} records sent, ([\d.]+) records/sec.*99th", output, re.MULTILINE)
    # The tool ends with status 0 even if sends failed.
    assert rate, output[-2000:]
    assert load.records_in(cluster, TOOL_TOPIC) == records, "not all records were taken"
    load.delete_topic(cluster, TOOL_TOPIC)
    return float(rate[1])


def end_to_end_median(cluster: Cluster, records: int) -> float:
    """The tool rounds its percentiles down to whole ms, but prints every 1,000th time in full."""
    load.create_topic(cluster, TOOL_TOPIC, 1, SHORT_LOG)
    where = ["--bootstrap-server", cluster.bootstrap, "--topic", TOOL_TOPIC]
    amount = ["--num-records", records, "--record-size", load.RECORD_BYTES]
    command = [KAFKA, "tool", "e2e-latency", *where, *amount, "--producer-acks", "all"]
    output = run(*command, timeout=3600).stdout
    load.delete_topic(cluster, TOOL_TOPIC)
    return statistics.median(map(float, re.findall(r"^\d+\t(\S+)$", output, re.MULTILINE)))


def broker_pids(cluster: Cluster) -> list[int]:
    return [cluster.processes[broker].pid for broker in BROKERS]


def backlog_cpu_per_gigabyte(cluster: Cluster, records: int) -> float:
    before = cpu_seconds(broker_pids(cluster))
    load.read_backlog(cluster)
    return (cpu_seconds(broker_pids(cluster)) - before) / (records * load.RECORD_BYTES / 1e9)


def warm(kafka: Cluster, seconds: float) -> None:
    """With every kind of work that is to be measured, or its compiler would start again then."""
    progress(f"warming Kafka for {seconds:g} s")
    works = itertools.cycle(work for work in WORKS if "--rate" not in work.options)

    def load_for_half_the_time() -> None:
        deadline = time.monotonic() + seconds / 2
        while time.monotonic() < deadline:
            options = next(works).options
            load.bench(kafka, *options, warmup=0, duration=min(seconds, WARMING_SECONDS))

    load_for_half_the_time()
    producer_perf_test(kafka, 100_000)  # Another client makes it discard some of its compiled code.
    end_to_end_median(kafka, 5000)
    load_for_half_the_time()


class Contest:
    def __init__(self, ours: Cluster, kafka: Cluster, repeat: int) -> None:
        self.clusters = {"Kafka": kafka, "Highwater": ours}
        self.rows: list[Row] = []
        self._repeat = repeat

    def compare(
        self, name: str, unit: str, target: str, measure: Callable[[Cluster], float]
    ) -> None:
        rows = {system: Row(f"{name}: {system}", unit) for system in self.clusters}
        for _, system in itertools.product(range(self._repeat), self.clusters):
            rows[system].samples.append(measure(self.clusters[system]))
            progress(f"{rows[system].name}: {rows[system].samples[-1]:.6g} {unit}")
        ratio = ratio_row(f"{name}: ratio", rows["Highwater"], rows["Kafka"], target)
        self.rows += [rows["Highwater"], rows["Kafka"], ratio]

    def compare_work(self, work: Work, seconds: float) -> None:
        def measure(cluster: Cluster) -> float:
            [result] = load.bench(cluster, *work.options, warmup=LEAD_IN_SECONDS, duration=seconds)
            return float(result[work.key])

        self.compare(work.name, work.unit, work.target, measure)

    def compare_backlogs(self) -> None:
        records = {each: load.write_backlog(each, 1, {}) for each in self.clusters.values()}
        for cluster in records:
            for _ in range(3):  # So that it is in the page cache, and Kafka has compiled for it.
                load.read_backlog(cluster)
        name = "Brokers' CPU to read a backlog of 1 GB"
        self.compare(name, "s/GB", "<= 1", lambda c: backlog_cpu_per_gigabyte(c, records[c]))

    def compare_memory(self) -> None:
        for system, cluster in self.clusters.items():
            peak = max(map(peak_resident_megabytes, broker_pids(cluster)))
            target = "< 150" if system == "Highwater" else ""
            self.rows.append(Row(f"Peak memory of a broker: {system}", "MB", [peak], target))


def measure_throughput(options: argparse.Namespace, scratch: Path) -> list[Row]:
    with (
        contextlib.closing(KafkaCluster(scratch / "kafka")) as kafka,
        contextlib.closing(Cluster(scratch / "ours")) as ours,
    ):
        progress("starting Apache Kafka")
        kafka.up(settings=KAFKA_SETTINGS)
        ours.up("--no-audit", settings=load.PROMPT_RETENTION)
        warm(kafka, options.warmup)

        contest = Contest(ours, kafka, options.repeat)
        for work in WORKS:
            contest.compare_work(work, options.duration)
        contest.compare(
            "producer-perf-test",
            "records/s",
            ">= 2",
            lambda c: producer_perf_test(c, options.records),
        )
        contest.compare(
            "e2e-latency, median", "ms", "<= 0.5", lambda c: end_to_end_median(c, ROUND_TRIPS)
        )
        contest.compare_backlogs()
        contest.compare_memory()
        return contest.rows
