"""Loads for a cluster of either system: `highwater bench`, and backlogs to write and read."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from harness import BROKERS, HIGHWATER, Cluster, drop_from_page_cache, repeat_flag, run

ONE_AT_A_TIME = repeat_flag("--set", {"batch.size": 0, "max.in.flight.requests.per.connection": 1})
ONE_RECORD = ["--partitions", "1", *ONE_AT_A_TIME]

# `highwater bench` keeps its logs short, which works only if the brokers look often.
PROMPT_RETENTION = {"log.retention.check.interval.ms": 500}

BACKLOG = "backlog"
BACKLOG_PARTITIONS = 6
RECORD_BYTES = 1024


def place_of(cluster: Cluster) -> list[str]:
    return ["--dir", str(cluster.dir)]


def bench(
    cluster: Cluster, *options: object, warmup: float, duration: float, repeat: int = 1
) -> Any:
    return bench_at(place_of(cluster), *options, warmup=warmup, duration=duration, repeat=repeat)


def bench_at(
    place: list[str], *options: object, warmup: float, duration: float, repeat: int = 1
) -> Any:
    """Returns the variants. It fails if a record was found lost, repeated or damaged."""
    times = ["--warmup", f"{warmup * 1000:.0f}ms", "--duration", f"{duration * 1000:.0f}ms"]
    command = [HIGHWATER, "bench", *place, "--json", "--repeat", repeat, *times]
    variants = json.loads(run(*command, *options, timeout=7200).stdout)["variants"]
    assert not any(0 < each["acknowledged"] == each["unchecked"] for each in variants), (
        "none is left"
    )
    return variants


def broker_pids(cluster: Cluster) -> list[int]:
    return [cluster.processes[broker].pid for broker in BROKERS]


def create_topic(cluster: Cluster, name: str, partitions: int, settings: dict[str, int]) -> None:
    shape = ["--partitions", partitions, "--replicas", 3, *repeat_flag("--set", settings)]
    run(HIGHWATER, "topic", "create", name, *shape, "--bootstrap-server", cluster.bootstrap)


def delete_topic(cluster: Cluster, name: str) -> None:
    run(HIGHWATER, "topic", "delete", name, "--bootstrap-server", cluster.bootstrap)


def partitions_of(cluster: Cluster, topic: str) -> Any:
    """Each has the `end` that its leader gave, or None."""
    where = ["--bootstrap-server", cluster.bootstrap]
    return json.loads(run(HIGHWATER, "topic", "describe", topic, "--json", *where).stdout)[
        "partitions"
    ]


def records_in(cluster: Cluster, topic: str) -> int:
    return sum(partition["end"] for partition in partitions_of(cluster, topic))


def write_backlog(cluster: Cluster, gigabytes: float, settings: dict[str, int]) -> int:
    """In batches of the usual 16 KiB. Returns the number of records."""
    create_topic(cluster, BACKLOG, BACKLOG_PARTITIONS, settings)
    thousands = round(gigabytes * 1e6 / RECORD_BYTES)
    command = [str(HIGHWATER), "produce", BACKLOG, "--bootstrap-server", cluster.bootstrap]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as producer:
        assert producer.stdin
        lines = (b"x" * RECORD_BYTES + b"\n") * 1000
        for _ in range(thousands):
            producer.stdin.write(lines)
    assert producer.returncode == 0
    assert records_in(cluster, BACKLOG) == 1000 * thousands
    os.sync()  # Or writing it out would disturb what is measured next.
    return 1000 * thousands


def read_backlog(cluster: Cluster) -> None:
    command = [str(HIGHWATER), "consume", BACKLOG, "--from-beginning", "--until-end"]
    command += ["--bootstrap-server", cluster.bootstrap]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=600)


def backlog_segments(cluster: Cluster, broker: int) -> list[list[Path]]:
    return [cluster.segments(broker, BACKLOG, index) for index in range(BACKLOG_PARTITIONS)]


def evict_backlog(cluster: Cluster) -> None:
    """Drops it from the page cache, so that the next read is from the disk."""
    drop_from_page_cache(cluster.dir.glob(f"node-*/data/{BACKLOG}-*/*"))
