"""What acknowledgements, fsync and transactions cost."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import load
from harness import Cluster
from results import Row, progress, ratio_row

ACKS = ["--compare", "rtt=0ms,1ms,10ms", "--compare", "acks=0,1,all"]
NEVER = 2**63 - 1
FSYNC = ["--compare", f"flush.messages={NEVER},1"]


def row_of(subject: str, variant: Any, key: str, unit: str) -> Row:
    name = variant["name"].replace(f"flush.messages={NEVER}", "no fsync")
    return Row(f"{subject}, {name}", unit, [run[key] for run in variant["runs"]])


def measure_durability(options: argparse.Namespace, scratch: Path) -> list[Row]:
    with contextlib.closing(Cluster(scratch / "cluster")) as cluster:
        cluster.up("--no-audit", settings=load.PROMPT_RETENTION)

        def bench(*flags: str, warmup: float) -> Any:
            progress(" ".join(["highwater bench", *flags]))
            seconds = options.duration / 2  # There are many variants.
            return load.bench(
                cluster, *flags, warmup=warmup, duration=seconds, repeat=options.repeat
            )

        rows = []
        for comparison in (ACKS, FSYNC):
            for variant in bench(*comparison, warmup=1.5):
                rows.append(row_of("Taken at full speed", variant, "mb_per_second", "MB/s"))
                rows.append(row_of("Read meanwhile", variant, "reads_per_second", "records/s"))
            for variant in bench(*comparison, "--rate", "200", warmup=0.2):
                rows.append(row_of("Median to acknowledge at 200/s", variant, "p50_ms", "ms"))

        syncing = [*load.ONE_RECORD, "--set", "flush.messages=1", "--compare", "producers=1,64"]
        one, many = (
            row_of("One partition, flush.messages=1", variant, "records_per_second", "records/s")
            for variant in bench(*syncing, warmup=0.5)
        )
        rows += [one, many, ratio_row("64 producers against one: ratio", many, one, ">= 8")]

        sizes = ["--partitions", "1", "--compare", "transaction-size=1,100,1000,0"]
        for variant in bench(*sizes, warmup=1):
            rows.append(row_of("One producer", variant, "records_per_second", "records/s"))
            rows.append(row_of("Median until committed", variant, "p50_ms", "ms"))
        return rows
