"""A group's first records, and its coordinator's failover after very many commits."""

import argparse
import contextlib
import subprocess
import time
from pathlib import Path

from client import Client, about
from groups import COMMIT, OFFSETS_TOPIC, Group
from harness import Cluster
from results import Row, progress
from wire import INT32, Error, encode, frame, request_header

TOPIC = "orders"
CONNECTIONS = 50
PIPELINED = 100


def first_record_seconds(cluster: Cluster) -> float:
    """It includes kcat's own start, and the creation of the offsets topic."""
    command = ["kcat", "-q", "-u", "-b", cluster.bootstrap, "-X", "auto.offset.reset=earliest"]
    began = time.monotonic()
    with subprocess.Popen([*command, "-G", "first", TOPIC], stdout=subprocess.PIPE) as kcat:
        try:
            assert kcat.stdout
            assert kcat.stdout.readline() == b"hello\n"
            return time.monotonic() - began
        finally:
            kcat.kill()


def commit_many(group: Group, commits: int) -> None:
    """Each is a request and a batch of its own. The bytes are prebuilt, to load only the broker."""
    body = encode(COMMIT.request, group.commit_request(TOPIC, 0))
    request = frame(request_header(COMMIT, 1) + body)
    success = frame(encode(INT32, 1) + encode(COMMIT.response, about(TOPIC, error=Error.NONE)))
    coordinator = group.coordinator()
    with contextlib.ExitStack() as stack:
        lines = [stack.enter_context(group.client.connect(coordinator)) for _ in range(CONNECTIONS)]
        while commits > 0:
            shares = [min(PIPELINED, max(0, commits - n * PIPELINED)) for n in range(CONNECTIONS)]
            for line, share in zip(lines, shares, strict=True):
                line.socket.sendall(request * share)
            for line, share in zip(lines, shares, strict=True):
                assert line.read(len(success) * share) == success * share, "a commit was refused"
            commits -= sum(shares)


def offsets_megabytes(cluster: Cluster, broker: int) -> float:
    total = 0
    for segment in Path(cluster.nodes[broker]["log_dir"]).glob(f"{OFFSETS_TOPIC}-*/*.log"):
        with contextlib.suppress(FileNotFoundError):  # Compaction has just removed it.
            total += segment.stat().st_size
    return total / 1e6


def measure_groups(options: argparse.Namespace, scratch: Path) -> list[Row]:
    """The kill follows the last commit at once, so compaction gets no time to catch up."""
    first = Row("kcat's start to its group's first record, on a fresh cluster", "ms")
    rate = Row(f"{options.commits:,} offset commits for one group", "commits/s")
    written = Row("What they wrote to `__consumer_offsets`", "MB")
    left = Row("What compaction had left of that on the successor", "MB")
    failover = Row("The coordinator's SIGKILL to the last offset from its successor", "ms")
    for number in range(max(options.starts, options.repeat)):
        with contextlib.closing(Cluster(scratch / str(number))) as cluster:
            cluster.up()
            client = Client(cluster.live_brokers)
            client.create_topic(TOPIC)
            client.write(TOPIC, b"hello")
            first.samples.append(1000 * first_record_seconds(cluster))
            if number >= options.repeat:
                continue

            progress(f"committing {options.commits:,} offsets")
            group = Group(client, "busy")
            coordinator = group.await_coordinator()
            before = offsets_megabytes(cluster, coordinator)
            assert group.commit(TOPIC, 0) == Error.NONE
            each = offsets_megabytes(cluster, coordinator) - before
            written.samples.append(each * options.commits)
            began = time.monotonic()
            commit_many(group, options.commits)
            rate.samples.append(options.commits / (time.monotonic() - began))
            assert group.commit(TOPIC, options.commits) == Error.NONE

            began = time.monotonic()
            cluster.kill(coordinator)
            successor = group.await_coordinator(other_than=coordinator)
            assert group.fetch(TOPIC).offset == options.commits
            failover.samples.append(1000 * (time.monotonic() - began))
            left.samples.append(offsets_megabytes(cluster, successor))
    return [first, rate, written, left, failover]
