"""Kafka Streams counts exactly while brokers and the application are killed."""

import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import record
from harness import BROKERS, wait_for
from jvm import QUICK_JVM
from systems import heal

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

PARTITIONS = 3
WORDS = [f"word{n}" for n in range(7)]


def write_words(writer, topic, written, stop):
    while not stop.wait(0.05):
        for partition in range(PARTITIONS):
            words = [WORDS[(written.total() + n * n) % len(WORDS)] for n in range(3)]
            writer.do("send", topic=topic, partition=partition, records=list(map(record, words)))
            written.update(words)


def test_word_count_is_exact(cluster, drivers, new_topic, group, tmp_path):
    source, sink = new_topic(PARTITIONS), new_topic(PARTITIONS)
    written = Counter(dict.fromkeys(WORDS, 0))
    writer = drivers.producer("franz-go", durable=True)
    reader = drivers.consumer("franz-go", f"{group.name}-reader", sink)

    def start():
        arguments = (cluster.bootstrap, group.name, tmp_path, source, sink)
        return drivers.launch("streams", "java", *QUICK_JVM, "WordCount", *arguments)

    def counts():
        """Of each word, in the order of the log. The reader may be served a record twice."""
        records = {(r["partition"], r["offset"]): r for r in list(reader.records)}
        by_word = defaultdict(list)
        for _, r in sorted(records.items()):
            by_word[r["key"]].append(int(r["value"]))
        return by_word

    def await_counts(wanted):
        def reached():
            assert not application.has_ended()
            latest = {r["key"]: int(r["value"]) for r in list(reader.records)}
            return all(latest.get(word, 0) >= n for word, n in wanted.items())

        wait_for(reached, f"the counts {wanted}", timeout=180)

    def await_progress():
        await_counts(written + Counter(WORDS))

    application = start()
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write_words, writer, source, written, stop)
        try:
            await_progress()
            for broker in BROKERS:
                cluster.kill(broker)
                await_progress()
                application.kill()
                application = start()
                heal(cluster)
                await_progress()
        finally:
            stop.set()
            heal(cluster)
        writing.result()

    await_counts(written)
    assert counts() == {word: list(range(1, n + 1)) for word, n in written.items()}
