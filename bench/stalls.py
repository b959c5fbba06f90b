"""What one client's costly work does to another client, and to the broker's memory."""

import argparse
import contextlib
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import apis
from batches import batch_of
from client import Client, fetch_request, only_partition, produce_request
from harness import Cluster
from results import Row
from usage import peak_resident_megabytes
from wire import Error

WIDE = 1500
BOMBERS = 20  # Of each codec.


def slowest_round(client: Client, disturb: Callable[[], None]) -> float:
    """Of a client that writes a compressed record and reads it back, while `disturb` runs."""
    slowest = 0.0
    with client.connect(client.leader("good")) as connection, ThreadPoolExecutor(1) as pool:
        disturbing = pool.submit(disturb)
        while not disturbing.done():
            request = produce_request("good", batch_of(os.urandom(2000), codec="lz4"))
            began = time.monotonic()
            written = only_partition(connection.call(apis.PRODUCE, request))
            read = connection.call(apis.FETCH, fetch_request("good", written.offset))
            slowest = max(slowest, time.monotonic() - began)
            assert written.error == Error.NONE
            assert only_partition(read).records
            time.sleep(0.005)
        disturbing.result()
    return slowest


def searching_by_time(client: Client) -> Callable[[], None]:
    assert client.try_create_topic("wide", WIDE, replicas=1).error == Error.NONE
    client.await_serving("wide", WIDE - 1)
    batch = batch_of(*(b"%100d" % number for number in range(10_000)), codec="gzip")
    request = produce_request("wide", batch)
    with client.connect() as connection:
        for partition in range(WIDE):
            request["topics"][0]["partitions"][0]["index"] = partition
            assert only_partition(connection.call(apis.PRODUCE, request)).error == Error.NONE

    def search() -> None:
        asked = [{"index": index, "leader_epoch": -1, "timestamp": 1} for index in range(WIDE)]
        topics = [{"name": "wide", "partitions": asked}]
        found = client.call(apis.LIST_OFFSETS, {"replica": -1, "isolation": 0, "topics": topics})
        assert {each.offset for each in found.topics[0].partitions} == {0}

    return search


def bombing(client: Client) -> Callable[[], None]:
    codecs = ["lz4", "gzip", "zstd"]
    bombs = [produce_request("good", batch_of(bytes(200 << 20), codec=codec)) for codec in codecs]

    def bomb() -> None:
        with contextlib.ExitStack() as stack:
            connections = [stack.enter_context(client.connect()) for _ in range(3 * BOMBERS)]
            for connection, request in zip(connections, bombs * BOMBERS, strict=True):
                connection.send(apis.PRODUCE, request)
            for connection in connections:
                assert only_partition(connection.receive()).error == Error.INVALID_RECORD

    return bomb


def memory_with_a_follower_cut_off(cluster: Cluster) -> float:
    """Requests with acks=1 carry 900 kB for one partition, and 100 bytes for one that is stuck."""
    client = Client(cluster.live_brokers)
    request: dict[str, Any] = {"timeout_ms": 5000, "validate_only": False, "topics": []}
    for name, replicas in {"large": [1], "small": [1, 2, 3]}.items():
        shape = {"partitions": -1, "replicas": -1, "settings": []}
        placed = [{"index": 0, "brokers": replicas}]
        request["topics"].append({"name": name, **shape, "assignments": placed})
    client.call(apis.CREATE_TOPICS, request)
    client.await_serving("large")
    client.await_serving("small")
    write = produce_request("large", batch_of(bytes(900_000)), acks=1)
    write["topics"] += produce_request("small", batch_of(bytes(100)))["topics"]

    cluster.fault("cut 1 3")
    with client.connect(1) as connection:
        for _ in range(1500):
            answer = connection.call(apis.PRODUCE, write)
            assert {topic.partitions[0].error for topic in answer.topics} == {Error.NONE}
    assert 3 in client.partition("small", broker=1).isr
    return peak_resident_megabytes(cluster.processes[1].pid)


def measure_stalls(options: argparse.Namespace, scratch: Path) -> list[Row]:
    rows = []
    for name, prepare in {
        "offsets by time over 1,500 gzip batches": searching_by_time,
        "60 decompression bombs": bombing,
    }.items():
        with contextlib.closing(Cluster(scratch / prepare.__name__)) as cluster:
            cluster.up("--brokers", "1", "--no-audit")
            client = Client(cluster.live_brokers)
            assert client.try_create_topic("good", replicas=1).error == Error.NONE
            client.await_serving("good")
            disturb = prepare(client)
            waits = [slowest_round(client, disturb) for _ in range(options.repeat)]
            rows.append(Row(f"Another client's longest wait during {name}", "s", waits, "< 0.3"))

    memory = Row("A leader's peak memory while a follower is cut off", "MB", target="< 130")
    for number in range(options.repeat):
        with contextlib.closing(Cluster(scratch / f"cut-{number}")) as cluster:
            cluster.up("--no-audit")
            memory.samples.append(memory_with_a_follower_cut_off(cluster))
            cluster.kill(*cluster.processes)  # A clean stop would sync all that first.
    return [*rows, memory]
