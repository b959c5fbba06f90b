"""Whether cost grows faster than the work: many partitions, and long logs."""

import argparse
import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import load
from harness import BROKERS, HIGHWATER, Cluster, run, wait_for
from results import Row, progress, ratio_row
from usage import cpu_seconds, peak_resident_megabytes

CROWD = "crowd"
PARTITIONS = 3000
IDLE_SECONDS = 10
VICTIM = 1
OVERLOAD_PARTITIONS = 20_000
OVERLOAD_SHARE = 0.15


@contextlib.contextmanager
def new_cluster(directory: Path) -> Iterator[Cluster]:
    with contextlib.closing(Cluster(directory)) as cluster:
        cluster.up("--no-audit", settings=load.PROMPT_RETENTION)
        yield cluster


def await_every_leader(cluster: Cluster) -> None:
    """Each partition has one that is alive, and has told where its log ends."""

    def all_answer() -> bool:
        alive = cluster.live_brokers()
        partitions = load.partitions_of(cluster, CROWD)
        return all(each["leader"] in alive and each["end"] is not None for each in partitions)

    wait_for(all_answer, "every partition's leader", timeout=120)


def fill_every_partition(cluster: Cluster) -> None:
    lines = "".join(f"{number}:value\n" for number in range(20 * PARTITIONS))
    run(HIGHWATER, "produce", CROWD, "--key-separator", ":", "--dir", cluster.dir, stdin=lines)


def idle_shares(cluster: Cluster) -> list[float]:
    pids = [cluster.processes[broker].pid for broker in BROKERS]
    before = {pid: cpu_seconds([pid]) for pid in pids}
    time.sleep(IDLE_SECONDS)
    return [100 * (cpu_seconds([pid]) - before[pid]) / IDLE_SECONDS for pid in pids]


def measure_partitions(options: argparse.Namespace, scratch: Path) -> list[Row]:
    created = Row("Creating 3,000 partitions, until every leader answers", "s", target="< 10")
    idle = Row("CPU of the busiest broker with them idle", "% of a core", target="< 5")
    memory = Row("Peak memory of a broker with them", "MB")
    alone = Row("One busy partition, alone", "MB/s")
    among = Row("One busy partition, among them", "MB/s")
    failover = Row("SIGKILL of a leader of 1,000, until every leader answers", "s", target="< 2")

    def busy_partition(cluster: Cluster) -> float:
        [result] = load.bench(cluster, "--partitions", 1, warmup=2, duration=options.duration)
        return float(result["mb_per_second"])

    for number in range(options.repeat):
        with new_cluster(scratch / str(number)) as cluster:
            began = time.monotonic()
            load.create_topic(cluster, CROWD, PARTITIONS, {})
            await_every_leader(cluster)
            created.samples.append(time.monotonic() - began)
            fill_every_partition(cluster)
            time.sleep(IDLE_SECONDS)  # The first write to each leaves files to sync.
            idle.samples.append(max(idle_shares(cluster)))
            with new_cluster(scratch / f"empty-{number}") as empty:
                alone.samples.append(busy_partition(empty))
            among.samples.append(busy_partition(cluster))
            memory.samples.append(peak_resident_megabytes(cluster.processes[VICTIM].pid))

            led = [each for each in load.partitions_of(cluster, CROWD) if each["leader"] == VICTIM]
            assert len(led) == PARTITIONS // len(BROKERS)
            began = time.monotonic()
            cluster.kill(VICTIM)
            await_every_leader(cluster)
            failover.samples.append(time.monotonic() - began)
            cluster.kill(*cluster.processes)  # A clean stop would sync every log first.
    slowed = ratio_row("One busy partition: ratio", among, alone, "> 0.8")
    return [created, idle, memory, alone, among, slowed, failover]


@contextlib.contextmanager
def rationed(cluster: Cluster, share: float) -> Iterator[None]:
    """Each node stands still whenever it is ahead of its share of a core, as under a CPU quota."""
    enough = threading.Event()

    def ration() -> None:
        allowed = {process: cpu_seconds([process.pid]) for process in cluster.processes.values()}
        last = time.monotonic()
        while not enough.wait(0.01):
            earned = share * (time.monotonic() - last)
            last = time.monotonic()
            for process, before in allowed.items():
                used = cpu_seconds([process.pid])
                allowed[process] = min(before + earned, used + share / 10)  # It saves up little.
                process.signal(signal.SIGSTOP if used > allowed[process] else signal.SIGCONT)

    with ThreadPoolExecutor(1) as pool:
        rationing = pool.submit(ration)
        try:
            yield
        finally:
            enough.set()
            rationing.result()
            cluster.resume(*cluster.processes)


def cost_of_creation(cluster: Cluster, partitions: int) -> tuple[float, int]:
    """The CPU seconds of all nodes until every replica has settled in a role, and the fencings.

    It watches the nodes' logs, because asking about so many partitions is a load of its own.
    """
    pids = [process.pid for process in cluster.processes.values()]
    logs = list(cluster.dir.glob("node-*/node.log"))
    before = cpu_seconds(pids)
    shape = ["--partitions", partitions // 2, "--replicas", 3]  # One request takes at most 10,000.
    for topic in (f"another-{CROWD}", CROWD):
        # An overloaded cluster may answer too late, and create the topic all the same.
        where = ["--bootstrap-server", cluster.bootstrap]
        run(HIGHWATER, "topic", "create", topic, *shape, *where, check=False)
    deadline = time.monotonic() + 600
    size, spent, changed = 0, 0.0, time.monotonic()
    while time.monotonic() < min(changed + 12, deadline):  # A follower may lag for 10 s unnoticed.
        if size != (now := sum(log.stat().st_size for log in logs)):
            size, spent, changed = now, cpu_seconds(pids) - before, time.monotonic()
        time.sleep(0.1)
    logged = "".join(log.read_text() for log in logs)
    assert logged.count(" leading") >= partitions
    return spent, logged.count("broker_fenced")


def measure_overload(options: argparse.Namespace, scratch: Path) -> list[Row]:
    free = Row("Creating 20,000 partitions: CPU of all nodes", "s")
    starved = Row("The same, with 15% of a core for each node", "s")
    fencings = Row("Brokers fenced meanwhile", "times", target="<= 0")
    for number in range(options.repeat):
        for row in (free, starved):
            with contextlib.closing(Cluster(scratch / f"{number}-{row is free}")) as cluster:
                cluster.up("--no-audit")
                with (
                    rationed(cluster, OVERLOAD_SHARE)
                    if row is starved
                    else contextlib.nullcontext()
                ):
                    spent, fenced = cost_of_creation(cluster, OVERLOAD_PARTITIONS)
                await_every_leader(cluster)
                row.samples.append(spent)
                if row is starved:
                    fencings.samples.append(fenced)
                cluster.kill(*cluster.processes)
    return [free, starved, ratio_row("Their ratio", starved, free, "< 2"), fencings]


@contextlib.contextmanager
def reading_cold(cluster: Cluster) -> Iterator[None]:
    """A consumer reads the backlog from the disk as fast as it can, again and again."""
    enough = threading.Event()

    def read() -> None:
        while not enough.is_set():
            load.read_backlog(cluster)
            load.evict_backlog(cluster)

    load.evict_backlog(cluster)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            yield
        finally:
            enough.set()
        reading.result()


def restart_seconds(cluster: Cluster) -> float:
    cluster.kill(VICTIM)
    load.evict_backlog(cluster)
    began = time.monotonic()
    cluster.start(VICTIM)
    return time.monotonic() - began


def measure_backlog(options: argparse.Namespace, scratch: Path) -> list[Row]:
    loads = {"500 records/s": ["--rate", "500"], "full speed": []}
    rows = []
    with new_cluster(scratch / "cluster") as cluster:
        progress("writing a backlog")
        load.write_backlog(cluster, 2.4, {"segment.bytes": 64 << 20})
        logs = load.backlog_segments(cluster, VICTIM)
        assert sum(path.stat().st_size for segments in logs for path in segments[:-1]) >= 2e9

        def p99(flags: list[str]) -> float:
            [result] = load.bench(cluster, *flags, warmup=2, duration=options.duration)
            return float(result["p99_ms"])

        for name, flags in loads.items():
            quiet = Row(f"Producers' p99 at {name}", "ms")
            disturbed = Row(f"Producers' p99 at {name}, beside a cold reader", "ms")
            for _ in range(options.repeat):
                quiet.samples.append(p99(flags))
                with reading_cold(cluster):
                    disturbed.samples.append(p99(flags))
            ratio = ratio_row(f"Producers' p99 at {name}: ratio", disturbed, quiet, "<= 2")
            rows += [quiet, disturbed, ratio]

        times = [restart_seconds(cluster) for _ in range(options.repeat)]
        name = "Restart after SIGKILL with 2 GB in closed segments, from the disk"
        return [*rows, Row(name, "s", times, "< 2")]
