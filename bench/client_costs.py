"""What the C++ client takes of the machine: CPU beside librdkafka, and memory in an outage."""

import argparse
import contextlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness import HIGHWATER, ROOT, Cluster, run
from results import Row, progress

LOAD = HIGHWATER.parent / "bench/client_load"
PARTITIONS = 6
MIB = 1 << 20

# Bytes in a value, and batch.size: the Java client's default, and librdkafka's.
SHAPES = [(size, batch) for size in (100, 1024) for batch in (16_384, 1_000_000)]

# The same choices, under each library's names. librdkafka keeps its default of checking no CRCs.
PRODUCING = {"acks": "all", "enable.idempotence": "true", "linger.ms": 5}
FETCHING = {"fetch.max.bytes": 50 * MIB, "max.partition.fetch.bytes": MIB}
SETTINGS: dict[str, dict[str, Mapping[str, object]]] = {
    "Highwater": {
        "produce": {**PRODUCING, "buffer.memory": 32 * MIB},
        "consume": {**FETCHING, "auto.offset.reset": "earliest"},
    },
    "librdkafka": {
        "produce": {
            **PRODUCING,
            "queue.buffering.max.kbytes": 32 * 1024,
            "partitioner": "murmur2_random",
        },
        "consume": {**FETCHING, "enable.auto.commit": "false"},
    },
}


def load_command(
    load: str, cluster: Cluster, topic: str, records: int, size: int, settings: Mapping[str, object]
) -> list[str]:
    pairs = [f"{k}={v}" for k, v in {**settings, "bootstrap.servers": cluster.bootstrap}.items()]
    return [str(word) for word in (LOAD, load, topic, PARTITIONS, records, size, *pairs)]


def create_topic(cluster: Cluster, topic: str) -> None:
    run(HIGHWATER, "topic", "create", topic, "--partitions", PARTITIONS, "--dir", cluster.dir)


def compare_cpu(cluster: Cluster, records: int, size: int, batch: int, repeat: int) -> list[Row]:
    """The libraries take turns, and both consumers read the same log."""
    shape = f"{size} B, batch.size={batch}"
    progress(f"clients: {shape}")
    rows = {
        (verb, library): Row(f"CPU to {verb}, {shape}, {library}", "ns/record")
        for verb in ("produce", "consume")
        for library in SETTINGS
    }
    for turn in range(repeat):
        topics = {library: f"{library}-{size}-{batch}-{turn}" for library in SETTINGS}
        for topic in topics.values():
            create_topic(cluster, topic)
        for (verb, library), row in rows.items():
            settings = dict(SETTINGS[library][verb])
            if verb == "produce":
                settings["batch.size"] = batch
            topic = topics[library if verb == "produce" else "librdkafka"]
            load = f"{verb}-{library.lower()}"
            done = run(*load_command(load, cluster, topic, records, size, settings), timeout=1200)
            row.samples.append(float(done.stdout) / records * 1e9)
        for topic in topics.values():
            run(HIGHWATER, "topic", "delete", topic, "--dir", cluster.dir)
    return list(rows.values())


def peak_in_outage(cluster: Cluster, buffer: int, size: int) -> Row:
    """The broker is killed, and three buffers' worth of records expire in the producer."""
    progress(f"clients: an outage with {buffer // MIB} MiB of {size} B records")
    settings = {"buffer.memory": buffer, "request.timeout.ms": 2000, "delivery.timeout.ms": 3000}
    command = load_command("outage", cluster, "outage", 3 * buffer // size, size, settings)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as producer:
        try:
            assert producer.stdout
            assert producer.stdout.readline() == "connected\n"
            cluster.kill(1)
            peak = int(producer.communicate("\n", timeout=600)[0])
        finally:
            producer.kill()
    cluster.start(1)
    name = f"Peak memory in an outage, {size} B, buffer.memory={buffer // MIB} MiB"
    return Row(name, "MiB", [peak / MIB])


def measure_clients(options: argparse.Namespace, scratch: Path) -> list[Row]:
    progress("building client_load, which needs librdkafka-dev")
    run("cmake", "-S", ROOT, "-B", HIGHWATER.parent)  # librdkafka may be newer than the build.
    run("cmake", "--build", HIGHWATER.parent, "--target", LOAD.name, timeout=1200)
    rows = []
    with contextlib.closing(Cluster(scratch / "cluster")) as cluster:
        cluster.up("--brokers", "1", "--combined", "--no-audit")
        for size, batch in SHAPES:
            rows += compare_cpu(cluster, options.records, size, batch, options.repeat)
        create_topic(cluster, "outage")
        rows += [peak_in_outage(cluster, n * MIB, size) for size in (100, 1024) for n in (32, 256)]
    return rows
