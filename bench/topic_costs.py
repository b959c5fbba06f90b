"""Whether ten times the topics cost more than ten times the CPU to create and to delete."""

import argparse
import contextlib
import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import apis
from harness import BROKERS, Cluster, wait_for
from results import Row, progress, ratio_row
from wire import Connection, Error

FEW, MANY = 500, 5000
TOPICS_IN_A_REQUEST = {"one to a request": 1, "all in one request": MANY}
TIMEOUT_MS = 120_000
QUIET_SECONDS = 0.1
QUIET_SHARE = 0.05  # Of a core, for all nodes together.


def exact_cpu_seconds(cluster: Cluster) -> float:
    """From each process's CPU clock, since the ticks of /proc are too coarse for 500 topics."""
    clocks = (~process.pid << 3 | 2 for process in cluster.processes.values())  # As Linux has it.
    return sum(map(time.clock_gettime, clocks))


def create(connection: Connection, names: list[str]) -> Any:
    shape = {"partitions": 1, "replicas": 3, "assignments": [], "settings": []}
    topics = [{"name": name, **shape} for name in names]
    request = {"topics": topics, "timeout_ms": TIMEOUT_MS, "validate_only": False}
    return connection.call(apis.CREATE_TOPICS, request)


def delete(connection: Connection, names: list[str]) -> Any:
    return connection.call(apis.DELETE_TOPICS, {"topics": names, "timeout_ms": TIMEOUT_MS})


def await_folders(cluster: Cluster, count: int) -> None:
    """Those that wait to be deleted count too."""
    for directory in (cluster.nodes[broker]["log_dir"] for broker in BROKERS):

        def reached(directory: str = directory) -> bool:
            return sum(name.startswith("topic-") for name in os.listdir(directory)) == count

        wait_for(reached, f"{count} folders in {directory}", timeout=600)


def cpu_once_quiet(cluster: Cluster) -> float:
    def if_quiet() -> float | None:
        before = exact_cpu_seconds(cluster)
        time.sleep(QUIET_SECONDS)
        used = exact_cpu_seconds(cluster) - before
        return before if used < QUIET_SHARE * QUIET_SECONDS else None

    return wait_for(if_quiet, "the nodes to fall quiet", timeout=120)


def cost(
    cluster: Cluster, change: Callable[[Connection, list[str]], Any], topics: int, at_once: int
) -> float:
    """The CPU seconds of all nodes, until every replica's folder is there or is gone."""
    names = [f"topic-{number:04}" for number in range(topics)]
    before = cpu_once_quiet(cluster)
    with Connection(cluster.live_brokers()[BROKERS[0]]) as connection:
        connection.socket.settimeout(TIMEOUT_MS / 1000)
        for first in range(0, topics, at_once):
            for answer in change(connection, names[first : first + at_once]).topics:
                assert answer.error == Error.NONE, answer
    await_folders(cluster, topics if change is create else 0)
    return cpu_once_quiet(cluster) - before


def measure_topics(options: argparse.Namespace, scratch: Path) -> list[Row]:
    changes = {"Creating": create, "Deleting": delete}
    table = []
    for manner, at_once in TOPICS_IN_A_REQUEST.items():
        rows = {
            (verb, topics): Row(f"{verb} {topics:,} topics, {manner}: CPU of all nodes", "s")
            for verb, topics in itertools.product(changes, (FEW, MANY))
        }
        for number, topics in itertools.product(range(options.repeat), (FEW, MANY)):
            with contextlib.closing(Cluster(scratch / f"{at_once}-{topics}-{number}")) as cluster:
                cluster.up("--no-audit")
                for verb, change in changes.items():
                    row = rows[verb, topics]
                    row.samples.append(cost(cluster, change, topics, at_once))
                    progress(f"{row.name}: {row.samples[-1]:.3f} s")
        for verb in changes:
            few, many = rows[verb, FEW], rows[verb, MANY]
            table += [few, many, ratio_row(f"{verb}, {manner}: ratio", many, few, "<= 12")]
    return table
