"""Times a group's first records, and its coordinator's failover after very many commits."""

import argparse
import contextlib
import itertools
import subprocess
import tempfile
import time
from pathlib import Path

import groups
from client import Client, only_partition
from harness import Cluster, wait_for
from wire import Error

TOPIC = "orders"
CONNECTIONS = 50
PIPELINED = 100


def first_records_seconds(cluster: Cluster) -> float:
    command = ["kcat", "-q", "-u", "-b", cluster.bootstrap, "-X", "auto.offset.reset=earliest"]
    began = time.monotonic()
    with subprocess.Popen(
        [*command, "-c", "1", "-G", "first", TOPIC], stdout=subprocess.PIPE
    ) as kcat:
        assert kcat.stdout
        assert kcat.stdout.readline() == b"hello\n"
        return time.monotonic() - began


def commit_many(group: groups.Group, commits: int) -> None:
    """Each is a request and a batch of its own, all in one partition of the offsets topic."""
    with contextlib.ExitStack() as stack:
        coordinator = group.coordinator()
        lines = [stack.enter_context(group.client.connect(coordinator)) for _ in range(CONNECTIONS)]
        for done in range(0, commits, CONNECTIONS * PIPELINED):
            request = group.commit_request(TOPIC, done)
            for line in lines:
                line.socket.sendall(
                    b"".join(line.prepare(groups.COMMIT, request) for _ in range(PIPELINED))
                )
            for line, _ in itertools.product(lines, range(PIPELINED)):
                assert only_partition(line.receive()).error == Error.NONE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=1_000_000)
    commits = parser.parse_args().commits
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Cluster(Path(scratch, "cluster"))) as cluster,
    ):
        cluster.up()
        client = Client(cluster.live_brokers)
        client.create_topic(TOPIC)
        client.write(TOPIC, b"hello")
        print(f"kcat's start to its group's first record: {first_records_seconds(cluster):.3f} s")

        group = groups.Group(client, "busy")
        first = group.await_coordinator()
        began = time.monotonic()
        commit_many(group, commits)
        print(f"{commits} commits: {time.monotonic() - began:.1f} s")
        assert group.commit(TOPIC, commits) == Error.NONE

        began = time.monotonic()
        cluster.kill(first)
        second = group.await_coordinator(other_than=first)
        wait_for(lambda: group.fetch(TOPIC).offset == commits, "the last offset")
        print(f"SIGKILL to the last offset from the successor: {time.monotonic() - began:.3f} s")
        logs = (cluster.segments(second, groups.OFFSETS_TOPIC, index) for index in range(50))
        size = sum(path.stat().st_size for path in itertools.chain.from_iterable(logs))
        print(f"its log: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
