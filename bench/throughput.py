"""Highwater against a warm Apache Kafka, and against a bare pipeline. One Kafka serves all rows."""

import argparse
import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import bare_pipeline
import java_clients
import load
from bare_pipeline import Shape
from contest import KAFKA, LIMIT, OURS, Contest, Figure
from harness import ROOT, Cluster, KafkaCluster
from results import Row, progress
from usage import cpu_seconds, peak_resident_megabytes

KAFKA_SETTINGS = {
    **load.PROMPT_RETENTION,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 200,  # 0 would keep its scheduler busy.
    # With the usual 20 ms, a transaction that closely follows another would mostly sleep.
    "add.partitions.to.txn.retry.backoff.ms": 1,
}

ROUND_TRIPS = 30_000
GROUP_RATE = 200
WARMING_SECONDS = 8  # Of each work in turn.
FURTHER_WARMING = 1 / 6  # Of --warmup, for each kind of work after the first.
OFFERED_RATES = "2000,5000,10000,20000,50000,100000,200000"
LOAD_REPORT = ROOT / "build/latency-against-load.html"
UNITS = {"records_per_second": "records/s", "mb_per_second": "MB/s", "p50_ms": "ms", "p99_ms": "ms"}


@dataclass
class Work:
    name: str
    title: str
    options: list[str]
    key: str
    target: str = ">= 1"
    bare: Shape | None = None

    @property
    def lead_in_seconds(self) -> float:
        """Logs that grow quickly need longer, until retention frees pages as fast as they fill."""
        return 4 if self.key == "mb_per_second" else 1


BATCHES = ["--reader", "after"]
LARGE = [*BATCHES, "--set", "batch.size=524288"]
SMALL = [*BATCHES, "--partitions", "30", "--record-size", "100B", *load.ONE_AT_A_TIME]
SINGLE = [*BATCHES, *load.ONE_RECORD]
STEADY = [*BATCHES, "--rate", "500"]
FSYNC = ["--set", "flush.messages=1"]
RECORDS, MEGABYTES = "records_per_second", "mb_per_second"

PLAIN = [
    Work("small", "30 connections, 100 B each", SMALL, RECORDS, ">= 6.5", Shape(30, 100, 1)),
    Work("batches", "16 KiB batches", BATCHES, MEGABYTES, ">= 7", Shape(6, 16 << 10, 5)),
    Work("large", "512 KiB batches", LARGE, MEGABYTES, ">= 2.2", Shape(6, 512 << 10, 5)),
    Work("single", "One record in flight, median", SINGLE, "p50_ms", ">= 2.7", Shape(1, 1024, 1)),
    Work("steady", "500 records/s, p99", STEADY, "p99_ms", ">= 3", Shape(6, 1024, 5, 500)),
]
DURABLE = [
    Work("fsync", "flush.messages=1, 16 KiB batches", [*BATCHES, *FSYNC], MEGABYTES),
    Work("fsync", "flush.messages=1, one record in flight, median", [*SINGLE, *FSYNC], "p50_ms"),
]
TRANSACTIONAL = [
    Work("transactions", "Transactions of 1 record", ["--transaction-size", "1"], RECORDS),
    Work("transactions", "Transactions of 100 records", ["--transaction-size", "100"], RECORDS),
]
ENCRYPTED = [
    Work("tls", "TLS, 30 connections, 100 B each", SMALL, RECORDS),
    Work("tls", "TLS, 16 KiB batches", BATCHES, MEGABYTES),
]


def keep_running(seconds: float, loads: list[Callable[[], object]]) -> None:
    """Kafka is warmed with what comes next, or its compiler would start again while measured."""
    progress(f"warming Kafka for {seconds:g} s")
    deadline = time.monotonic() + seconds
    for turn, each in enumerate(itertools.cycle(loads)):
        if turn >= len(loads) and time.monotonic() > deadline:
            return
        each()


class Throughput:
    def __init__(
        self, options: argparse.Namespace, scratch: Path, kafka: KafkaCluster, ours: Cluster
    ) -> None:
        self.contest = Contest(options.repeat)
        self._options = options
        self._scratch = scratch
        self._kafka = kafka
        self._clusters = {KAFKA: kafka, OURS: ours}
        self._places = {name: load.place_of(cluster) for name, cluster in self._clusters.items()}
        self._further_warming = options.warmup * FURTHER_WARMING

    def plain(self) -> None:
        self._warm([work for work in PLAIN if "--rate" not in work.options], self._options.warmup)
        if chosen := [work for work in PLAIN if work.name in self._options.rows]:
            for work in chosen:
                if "--rate" in work.options:  # An idle broker takes other paths than a busy one.
                    self._warm([work], self._further_warming)
                self._compare_work(work, self._places)
            self.memory("so far", "< 64")

    def load_curves(self) -> None:
        progress(f"latency against offered load, for {LOAD_REPORT}")
        compared = ["--compare", f"rate={OFFERED_RATES}", "--compare", f"dir={OURS},{KAFKA}"]
        options = [*compared, *BATCHES, "--report", LOAD_REPORT]
        seconds, repeat = self._options.duration / 3, self._options.repeat
        with contextlib.chdir(self._scratch):  # The curves are named after the directories.
            variants = load.bench_at([], *options, warmup=0.5, duration=seconds, repeat=repeat)
        for variant in variants:
            p99 = [run["p99_ms"] for run in variant["runs"]]
            self.contest.rows.append(Row(f"p99 with {variant['name']}", "ms", p99))

    def fsync(self) -> None:
        self._warm_and_compare(DURABLE, self._places)

    def transactions(self) -> None:
        self._warm_and_compare(TRANSACTIONAL, self._places)

    def tls(self) -> None:
        """Between clients and brokers. Both replicate without it."""
        with contextlib.closing(Cluster(self._scratch / "tls")) as ours:
            ours.up("--no-audit", "--security", "ssl", settings=load.PROMPT_RETENTION)
            kafka = ["--command-config", str(self._kafka.dir / "tls-client.properties")]
            self._warm_and_compare(ENCRYPTED, {KAFKA: kafka, OURS: load.place_of(ours)})

    def tools(self) -> None:
        write, echo = java_clients.producer_perf_test, java_clients.end_to_end_median
        warming: list[Callable[[], object]] = [
            partial(write, self._kafka, min(self._options.records, 200_000)),
            partial(echo, self._kafka, 5000),
        ]
        keep_running(self._further_warming, warming)
        figure = Figure("producer-perf-test", "records/s", ">= 2")
        self._compare([figure], lambda cluster: [write(cluster, self._options.records)])
        figure = Figure("e2e-latency, median", "ms", ">= 2")
        self._compare([figure], lambda cluster: [echo(cluster, ROUND_TRIPS)])

    def backlog(self) -> None:
        def cpu_per_gigabyte(cluster: Cluster) -> list[float]:
            before = cpu_seconds(load.broker_pids(cluster))
            load.read_backlog(cluster)
            used = cpu_seconds(load.broker_pids(cluster)) - before
            return [used / (records[cluster] * load.RECORD_BYTES / 1e9)]

        records = {each: load.write_backlog(each, 1, {}) for each in self._clusters.values()}
        for cluster in records:
            for _ in range(3):  # So that it is in the page cache, and Kafka has compiled for it.
                load.read_backlog(cluster)
        figure = Figure("Brokers' CPU to read a backlog of 1 GB", "s/GB", ">= 1")
        self._compare([figure], cpu_per_gigabyte)

    def group(self) -> None:
        for cluster in self._clusters.values():
            java_clients.create_wide_topic(cluster)
        title = "A group on 1,000 partitions, 6 of them busy"
        figures = [
            Figure(f"{title}, median until read", "ms", ">= 1"),
            Figure(f"{title}, p99 until read", "ms", ">= 1"),
            Figure(f"{title}, brokers' CPU", "% of a core", ">= 1"),
        ]
        with java_clients.few_busy_partitions() as measure:
            # At ten times the rate, or the code would not run often enough to be compiled.
            progress("warming Kafka and its client")
            measure(self._kafka, 10 * GROUP_RATE, 2 * self._further_warming)
            measure(self._clusters[OURS], 10 * GROUP_RATE, self._further_warming / 3)
            self._compare(figures, lambda each: measure(each, GROUP_RATE, self._options.duration))

    def memory(self, when: str, target: str) -> None:
        for system, cluster in self._clusters.items():
            peak = max(map(peak_resident_megabytes, load.broker_pids(cluster)))
            name = f"Peak memory of a broker {when}: {system}"
            self.contest.rows.append(Row(name, "MB", [peak], target if system == OURS else ""))

    def _warm(self, works: list[Work], seconds: float, place: list[str] | None = None) -> None:
        each = max(min(seconds / len(works), WARMING_SECONDS), 0.1)
        bench = partial(load.bench_at, place or self._places[KAFKA], warmup=0, duration=each)
        keep_running(seconds, [partial(bench, *work.options) for work in works])

    def _warm_and_compare(self, works: list[Work], places: dict[str, list[str]]) -> None:
        self._warm(works, self._further_warming, places[KAFKA])
        for work in works:
            self._compare_work(work, places)

    def _compare(self, figures: list[Figure], measure: Callable[[Cluster], list[float]]) -> None:
        runs = {system: partial(measure, cluster) for system, cluster in self._clusters.items()}
        self.contest.compare(figures, runs)

    def _compare_work(self, work: Work, places: dict[str, list[str]]) -> None:
        lead_in, seconds = work.lead_in_seconds, self._options.duration

        def on_cluster(place: list[str]) -> list[float]:
            [result] = load.bench_at(place, *work.options, warmup=lead_in, duration=seconds)
            return [result[work.key]]

        def on_pipeline(shape: Shape) -> list[float]:
            # It has no code to warm, and its logs are soon full.
            return [bare_pipeline.measure(shape, work.key, self._scratch, lead_in / 2, seconds / 2)]

        runs = {system: partial(on_cluster, place) for system, place in places.items()}
        if work.bare:
            runs[LIMIT] = partial(on_pipeline, work.bare)
        self.contest.compare([Figure(work.title, UNITS[work.key], work.target)], runs)


# The group comes last, because its partitions would burden every later row.
FURTHER_ROWS = {
    "load": Throughput.load_curves,
    "fsync": Throughput.fsync,
    "transactions": Throughput.transactions,
    "tls": Throughput.tls,
    "tools": Throughput.tools,
    "backlog": Throughput.backlog,
    "group": Throughput.group,
}
ROWS = [*(work.name for work in PLAIN), *FURTHER_ROWS]


def measure_throughput(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if any(work.name in options.rows for work in PLAIN):
        bare_pipeline.build()
    with (
        contextlib.closing(KafkaCluster(scratch / KAFKA)) as kafka,
        contextlib.closing(Cluster(scratch / OURS)) as ours,
    ):
        progress("starting Apache Kafka")
        kafka.up("--tls", settings=KAFKA_SETTINGS)
        ours.up("--no-audit", settings=load.PROMPT_RETENTION)
        throughput = Throughput(options, scratch, kafka, ours)
        try:
            throughput.plain()
            further = [measure for name, measure in FURTHER_ROWS.items() if name in options.rows]
            for measure in further:
                measure(throughput)
            if further:
                throughput.memory("in the end", "< 150")
        finally:
            yield from throughput.contest.rows  # A failure should not cost the earlier rows.
