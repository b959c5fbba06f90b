"""Measures a local cluster, and Apache Kafka beside it. Run it on a quiet machine."""

import argparse
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from audit_costs import measure_audit
from client_costs import measure_clients
from cluster_times import measure_failover, measure_idle, measure_start
from durability import measure_durability
from first_tests import measure_integrations
from group_times import measure_groups
from results import Row, print_table, progress
from scale import measure_backlog, measure_overload, measure_partitions
from stalls import measure_stalls
from steps import measure_steps
from throughput import ROWS, measure_throughput
from topic_costs import measure_topics

PARTS: dict[str, Callable[[argparse.Namespace, Path], Iterable[Row]]] = {
    "throughput": measure_throughput,
    "start": measure_start,
    "idle": measure_idle,
    "failover": measure_failover,
    "groups": measure_groups,
    "durability": measure_durability,
    "partitions": measure_partitions,
    "overload": measure_overload,
    "topics": measure_topics,
    "backlog": measure_backlog,
    "stalls": measure_stalls,
    "steps": measure_steps,
    "clients": measure_clients,
    "audit": measure_audit,
    "integrations": measure_integrations,
}


def duration(text: str) -> float:
    match = re.fullmatch(r"([1-9]\d*)(ms|s|m)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 500ms, 30s or 2m")
    return int(match[1]) * {"ms": 0.001, "s": 1, "m": 60}[match[2]]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def row_names(text: str) -> list[str]:
    names = ROWS if text == "all" else text.split(",")
    if unknown := [name for name in names if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"no row is called {unknown[0]!r}")
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    for flag, kind, default, meaning in [
        ("--starts", count, "10", "start, groups, integrations: how many fresh clusters"),
        ("--idle", duration, "30s", "idle: for how long"),
        ("--kills", count, "10", "failover: how many"),
        ("--commits", count, "1000000", "groups: offset commits before each failover"),
        ("--rows", row_names, "all", f"throughput: some of {', '.join(ROWS)}, with commas"),
        ("--warmup", duration, "3m", "throughput: load before measuring; Kafka needs all 3m"),
        ("--records", count, "1000000", "throughput, clients, audit: records in each run"),
        ("--duration", duration, "6s", "of each run of `highwater bench`; durability takes half"),
        ("--repeat", count, "3", "runs of each kind"),
    ]:
        parser.add_argument(flag, type=kind, default=default, help=f"{meaning} ({default})")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; they are {', '.join(PARTS)}")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the clusters are stopped.
    rows: list[Row] = []
    try:
        for part in options.parts or PARTS:
            progress(part)
            with tempfile.TemporaryDirectory(prefix="highwater-bench-") as scratch:
                rows += PARTS[part](options, Path(scratch))
    finally:
        print_table(rows)


if __name__ == "__main__":
    main()
