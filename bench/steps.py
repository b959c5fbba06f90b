"""The steps of the data path one by one, with Google Benchmark."""

import argparse
import json
from pathlib import Path

from harness import HIGHWATER, ROOT, run
from results import Row, progress

PROGRAM = HIGHWATER.parent / "bench/steps"


def measure_steps(options: argparse.Namespace, scratch: Path) -> list[Row]:
    progress("building steps, which needs libbenchmark-dev")
    run("cmake", "-S", ROOT, "-B", HIGHWATER.parent)  # The library may be newer than the build.
    run("cmake", "--build", HIGHWATER.parent, "--target", PROGRAM.name, timeout=1200)
    flags = ["--benchmark_format=json", f"--benchmark_repetitions={options.repeat}"]
    rows: dict[str, Row] = {}
    for result in json.loads(run(PROGRAM, *flags, timeout=1200).stdout)["benchmarks"]:
        if result["run_type"] == "iteration":
            row = rows.setdefault(result["name"], Row(result["name"], result["time_unit"]))
            row.samples.append(result["real_time"])
    return list(rows.values())
