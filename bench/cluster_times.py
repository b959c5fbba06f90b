"""A cluster's start, its cost when idle, and its recovery from a leader's death."""

import argparse
import contextlib
import itertools
import time
from pathlib import Path

from client import Client
from harness import BROKERS, Cluster
from jvm import Java, writing_numbers
from results import Row
from usage import cpu_seconds, resident_megabytes

TOPIC = "bench"
PARTITIONS = 6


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
