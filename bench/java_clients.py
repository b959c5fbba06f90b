"""Loads from Apache Kafka's own client, for a cluster of either system."""

import contextlib
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import load
from harness import KAFKA, Cluster, run, wait_for
from usage import cpu_seconds

# As `highwater bench` has it: a log that only grew would measure the machine.
SHORT_LOG = {"min.insync.replicas": 2, "segment.bytes": 16 << 20, "retention.bytes": 32 << 20}
TOOL_TOPIC = "tool"

WIDE_TOPIC = "wide"
WIDE_PARTITIONS = 1000
BUSY_PARTITIONS = 6


def producer_perf_test(cluster: Cluster, records: int) -> float:
    load.create_topic(cluster, TOOL_TOPIC, 6, SHORT_LOG)
    where = ["--bootstrap-server", cluster.bootstrap, "--topic", TOOL_TOPIC]
    amount = ["--num-records", records, "--record-size", load.RECORD_BYTES, "--throughput", -1]
    output = run(KAFKA, "tool", "producer-perf-test", *where, *amount, timeout=3600).stdout
    rate = re.search(rf"^{records} records sent, ([\d.]+) records/sec.*99th", output, re.MULTILINE)
    # The tool ends with status 0 even if sends failed.
    assert rate, output[-2000:]
    assert load.records_in(cluster, TOOL_TOPIC) == records, "not all records were taken"
    load.delete_topic(cluster, TOOL_TOPIC)
    return float(rate[1])


def end_to_end_median(cluster: Cluster, records: int) -> float:
    """The tool rounds its percentiles down to whole ms, but prints every 1,000th time in full."""
    load.create_topic(cluster, TOOL_TOPIC, 1, SHORT_LOG)
    where = ["--bootstrap-server", cluster.bootstrap, "--topic", TOOL_TOPIC]
    amount = ["--num-records", records, "--record-size", load.RECORD_BYTES]
    command = [KAFKA, "tool", "e2e-latency", *where, *amount, "--producer-acks", "all"]
    output = run(*command, timeout=3600).stdout
    load.delete_topic(cluster, TOOL_TOPIC)
    return statistics.median(map(float, re.findall(r"^\d+\t(\S+)$", output, re.MULTILINE)))


def create_wide_topic(cluster: Cluster) -> None:
    def is_served() -> bool:
        partitions = load.partitions_of(cluster, WIDE_TOPIC)
        return all(each["end"] is not None for each in partitions)

    load.create_topic(cluster, WIDE_TOPIC, WIDE_PARTITIONS, {})
    wait_for(is_served, "every partition's leader", timeout=600)


@contextlib.contextmanager
def few_busy_partitions() -> Iterator[Callable[[Cluster, int, float], list[float]]]:
    """Each call of what it yields is a run on the wide topic, at a rate and for some seconds.

    A run gives the median and the p99 in ms, and the brokers' CPU in percent of a core.
    """
    jars = run(KAFKA, "classpath").stdout.strip()
    source = Path(__file__).with_name("FewBusyPartitions.java")
    java = ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars, str(source)]
    command = [*java, WIDE_TOPIC, str(BUSY_PARTITIONS)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as client:

        def measure(cluster: Cluster, rate: int, seconds: float) -> list[float]:
            assert client.stdin
            assert client.stdout
            print(cluster.bootstrap, rate, seconds, file=client.stdin, flush=True)
            assert client.stdout.readline() == "measuring\n", "the group could not read"
            pids = load.broker_pids(cluster)
            began, before = time.monotonic(), cpu_seconds(pids)
            median, p99 = map(float, client.stdout.readline().split())
            cores = (cpu_seconds(pids) - before) / (time.monotonic() - began)
            assert client.stdout.readline() == "closed\n"
            return [median, p99, 100 * cores]

        try:
            yield measure
        finally:
            client.kill()
