"""Builds and runs bare_pipeline.cc, the limit that the broker's figures are held against."""

import json
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import HIGHWATER, run
from results import progress

PROGRAM = HIGHWATER.parent / "bench/bare_pipeline"


@dataclass(frozen=True)
class Shape:
    connections: int
    frame_bytes: int
    in_flight: int
    rate: int = 0


def build() -> None:
    progress("building the bare pipeline")
    run("cmake", "--build", HIGHWATER.parent, "--target", PROGRAM.name, timeout=1200)


def measure(shape: Shape, key: str, scratch: Path, warmup: float, duration: float) -> float:
    """The key is one of `highwater bench`'s.

    One leader makes larger rounds, and three keep more cores busy. So a rate is the better of both.
    """

    def with_leaders(leaders: int) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as logs:
            times = (round(1000 * warmup), round(1000 * duration))
            done = run(PROGRAM, logs, leaders, *astuple(shape), *times, timeout=7200)
        return float(json.loads(done.stdout)[key])

    return with_leaders(1) if key.endswith("_ms") else max(with_leaders(1), with_leaders(3))
