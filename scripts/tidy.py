"""Runs clang-tidy on each target's unity file, so that library headers are parsed once a target.

A pass is remembered under a hash of everything that the compiler would read.
"""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"
TIDY = [
    "clang-tidy-19",
    "--quiet",
    f"--config-file={CONFIG}",
    "--extra-arg=-Wno-unknown-warning-option",  # The flags are GCC's.
    "--extra-arg=-Wno-deprecated-declarations",  # Clang finds one inside GCC 12's stable_sort.
]
GENERATED = {"messages", "web"}


@dataclass(frozen=True)
class Unit:
    target: str
    file: str
    command: list[str]
    build: Path


def units_of(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        at = command.index("-o")
        target = re.findall(r"CMakeFiles/(?:highwater_)?(.+?)\.dir/", command[at + 1])[0]
        if target not in GENERATED:
            units.append(Unit(target, entry["file"], command[:at] + command[at + 2 :], build))
    return units


def fingerprint(unit: Unit) -> str:
    rule = subprocess.check_output([*unit.command, "-M"], cwd=unit.build, text=True)
    _, *inputs = shlex.split(rule.replace("\\\n", " "))
    digest = hashlib.sha256(subprocess.check_output([TIDY[0], "--version"]))
    digest.update(repr([TIDY, unit.command, inputs]).encode())
    for path in [CONFIG, *(unit.build / name for name in inputs)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(unit: Unit) -> bool:
    try:
        passed = unit.build / "tidy-passed" / fingerprint(unit)
    except subprocess.CalledProcessError:
        print(f"{unit.target}: does not compile", flush=True)
        return False
    if passed.exists():
        print(f"{unit.target}: unchanged", flush=True)
        return True
    started = time.monotonic()
    tidy = subprocess.run([*TIDY, "-p", unit.build, unit.file], capture_output=True, text=True)
    if tidy.returncode != 0:
        print(f"{tidy.stdout}{tidy.stderr}{unit.target}: failed", flush=True)
        return False
    passed.parent.mkdir(exist_ok=True)
    passed.touch()
    print(f"{unit.target}: clean, in {time.monotonic() - started:.0f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="such as storage or raft_test; default: all")
    parser.add_argument("--build", type=Path, default=CONFIG.parent / "build/release")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()

    units = units_of(args.build.resolve())
    known = sorted({unit.target for unit in units})
    if unknown := [target for target in args.targets if target not in known]:
        parser.error(f"no target is called {unknown[0]}; they are {', '.join(known)}")
    chosen = [unit for unit in units if unit.target in (args.targets or known)]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(passes, chosen))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
