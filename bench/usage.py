"""What processes have used of the machine."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

QUIET_CORES = 0.2  # Idle brokers of both systems together stay below this.


def cpu_seconds(pids: Iterable[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def peak_resident_megabytes(pid: int) -> float:
    kibibytes = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def await_quiet() -> None:
    """Waits, for 15 s at most, until the machine has been almost idle for half a second."""

    def idle_seconds() -> float:
        return float(Path("/proc/uptime").read_text().split()[1])

    for _ in range(30):
        before = idle_seconds()
        time.sleep(0.5)
        if (idle_seconds() - before) / 0.5 > os.sysconf("SC_NPROCESSORS_ONLN") - QUIET_CORES:
            return
