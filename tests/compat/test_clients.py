"""What every client must be able to do on a healthy cluster."""

import pytest

from driver import LIBRARIES, MEMBERS, ClientError, record
from systems import await_committed, await_shares, committed, state_of
from transactions import await_stable

pytestmark = pytest.mark.slow

every_library = pytest.mark.parametrize("library", LIBRARIES)
every_member = pytest.mark.parametrize("library", MEMBERS)
PARTITIONS = 4


def samples(codec):
    """Each has a long header, since clients leave a batch as it is if it would not shrink."""
    contents = [("välue", "këy"), ("no key", None), (None, "no value"), ("", ""), ("x" * 9999, "k")]
    return [record(*content, codec=codec * 100, empty="") for content in contents * 4]


@every_library
def test_reads_back_what_it_wrote_in_each_codec(library, drivers, client, topic, group):
    driver = drivers.start(library)
    sent = []
    for codec in LIBRARIES[library].codecs:
        driver.do("producer", codec=codec)
        first = driver.do("send", topic=topic, partition=0, records=samples(codec))["offset"]
        assert first == len(sent)
        sent += samples(codec)
        if codec == "none":
            driver.subscribe(group.name, topic, "read_uncommitted")
        driver.await_records(len(sent))
        assert {batch.codec for batch in client.read_batches(topic, offset=first)} == {codec}

    assert driver.records == [{"partition": 0, "offset": n, **r} for n, r in enumerate(sent)]


@every_member
def test_a_group_resumes_at_its_commit(library, drivers, client, topic, group):
    client.write(topic, b"a", b"b", b"c")
    first = drivers.consumer(library, group.name, topic)
    assert first.await_value("c") == ["a", "b", "c"]
    first.close()
    assert committed(group, topic) == [3]
    assert state_of(group, library) == "Empty"

    client.write(topic, b"d")
    assert drivers.consumer(library, group.name, topic).await_value("d") == ["d"]


@pytest.mark.parametrize(
    ("library", "assignor"),
    [(name, "default") for name in MEMBERS]
    + [(name, "cooperative") for name, library in LIBRARIES.items() if library.may_cooperate],
)
def test_a_rebalance_loses_and_repeats_nothing(
    library, assignor, drivers, client, new_topic, group
):
    topic = new_topic(PARTITIONS)
    cooperative = assignor == "cooperative"

    def write_to_all(value):
        for partition in range(PARTITIONS):
            client.write(topic, value.encode(), partition=partition)

    def partitions_with(value, member):
        return sorted(r["partition"] for r in member.records if r["value"] == value)

    write_to_all("alone")
    first = drivers.consumer(library, group.name, topic, cooperative=cooperative)
    first.await_records(PARTITIONS)
    if cooperative:  # A commit on revocation may lose the race with the second round.
        await_committed(group, topic, [1] * PARTITIONS)

    second = drivers.consumer(library, group.name, topic, cooperative=cooperative)
    shares = await_shares(group, library, 2, PARTITIONS)
    write_to_all("shared")
    first.await_records(PARTITIONS + 2)
    second.await_records(2)
    assert sorted(partitions_with("shared", member) for member in (first, second)) == shares

    first.close()
    await_shares(group, library, 1, PARTITIONS)
    write_to_all("left")
    for partition in range(PARTITIONS):
        second.await_value("left", partition)
        assert first.values(partition) + second.values(partition) == ["alone", "shared", "left"]


@every_member
def test_only_committed_transactions_are_read(library, drivers, new_topic, group, transactional_id):
    topic = new_topic(2)
    careful = drivers.consumer(library, group.name, topic)
    hasty = drivers.consumer(library, f"{group.name}-hasty", topic, isolation="read_uncommitted")
    writer = drivers.producer(library, transactional_id=transactional_id)

    for value, end in [("first", "commit"), ("undone", "abort"), ("last", "commit")]:
        writer.do("begin")
        for partition in range(2):
            writer.write(topic, value, partition=partition)
            hasty.await_value(value, partition)
            assert value not in careful.values(partition)
        writer.do(end)

    for partition in range(2):
        assert careful.await_value("last", partition) == ["first", "last"]
        assert hasty.values(partition) == ["first", "undone", "last"]


@every_member
def test_offsets_share_the_fate_of_their_transaction(
    library, drivers, client, new_topic, group, transactional_id
):
    source, sink = new_topic(), new_topic()

    def relay(last, end):
        driver = drivers.producer(library, transactional_id=transactional_id)
        driver.subscribe(group.name, source, transactional=True)
        values = driver.await_value(last)
        driver.do("begin")
        driver.write(sink, *(value.upper() for value in values))
        driver.do(end)
        driver.close()
        return values

    client.write(source, b"a", b"b")
    assert relay("b", "commit") == ["a", "b"]
    await_committed(group, source, [2])
    client.write(source, b"c")
    assert relay("c", "abort") == ["c"]
    await_stable(client, sink)
    assert committed(group, source) == [2]
    assert relay("c", "commit") == ["c"]
    await_committed(group, source, [3])
    assert state_of(group, library) == "Empty"

    reader = drivers.consumer(library, f"{group.name}-reader", sink)
    assert reader.await_value("C") == ["A", "B", "C"]
    assert reader.records[-1]["offset"] > 4, "that is the aborted copy"


@every_library
def test_a_successor_fences_a_zombie(library, drivers, topic, group, transactional_id):
    zombie = drivers.producer(library, transactional_id=transactional_id)
    zombie.do("begin")
    zombie.write(topic, "zombie")

    successor = drivers.producer(library, transactional_id=transactional_id)
    successor.do("begin")
    successor.write(topic, "successor")
    with pytest.raises(ClientError, match=r"(?i)fenc|epoch"):
        zombie.do("commit")
    successor.do("commit")

    successor.subscribe(group.name, topic)
    assert successor.await_value("successor") == ["successor"]


def test_the_version_that_franz_go_guesses(drivers, request):
    """Consoles show it, and hide the features that such a version would lack."""
    guesses = {"highwater": "between v3.4 and v3.5", "kafka": "v4.4"}
    guess = drivers.producer("franz-go").do("guess")["version"]
    assert guess == guesses[request.config.getoption("--system")]
