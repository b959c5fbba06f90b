"""A flipped bit in a segment reaches no consumer, and destroys no other record."""

from admin import PREFERRED, Admin
from client import Client
from harness import BROKERS, drop_from_page_cache, run, wait_for
from wire import Error

VALUES = [b"%04d" % number + b"." * 3000 for number in range(500)]


def flip(path, position):
    with path.open("r+b") as file:
        file.seek(position)
        [byte] = file.read(1)
        file.seek(position)
        file.write(bytes([byte ^ 1]))


def cached_bytes(path):
    return int(run("fincore", "--bytes", "--noheadings", "--output", "RES", path).stdout)


def read_with_librdkafka(cluster):
    """Which checks no CRC."""
    done = run("kcat", "-C", "-q", "-b", cluster.bootstrap, "-t", "orders", "-c", len(VALUES))
    return done.stdout.encode().splitlines()


def write_values(client):
    for first in range(0, len(VALUES), 10):
        client.write("orders", *VALUES[first : first + 10])


def write_a_closed_segment(cluster):
    client = Client(cluster.live_brokers)
    client.create_topic("orders", settings={"segment.bytes": 1 << 20})
    write_values(client)
    return client


def test_a_flip_in_the_only_replica_is_no_torn_tail(start_cluster):
    cluster = start_cluster("--brokers", "1")
    client = Client(cluster.live_brokers)
    assert client.try_create_topic("orders", replicas=1).error == Error.NONE
    client.await_serving("orders")
    write_values(client)
    cluster.kill(1)
    [segment] = cluster.segments(1, "orders")
    flip(segment, 40_000)
    rotten = segment.read_bytes()

    cluster.start(1)

    wait_for(lambda: "damage_found" in cluster.log(1), "the damage to be named")
    assert client.leader("orders") == -1
    assert segment.read_bytes() == rotten

    # An operator may give up what follows the damage, and even then it is kept.
    client.alter("orders", "unclean.leader.election.enable", "true")
    client.await_serving("orders")
    assert client.read("orders") == VALUES[:10]
    [aside] = segment.parent.glob("*.stray")
    assert segment.read_bytes() + aside.read_bytes() == rotten


def test_a_flip_in_a_stopped_leaders_closed_segment_is_repaired_and_never_served(start_cluster):
    cluster = start_cluster()
    client = write_a_closed_segment(cluster)
    intact = cluster.await_identical_replicas("orders")
    leader = client.leader("orders")
    cluster.terminate(leader)
    flip(cluster.segments(leader, "orders")[0], 500_000)
    cluster.start(leader)
    client.await_serving("orders", isr=BROKERS)
    assert Admin(cluster.live_brokers).elect(PREFERRED, "orders") == {"orders": Error.NONE}
    wait_for(lambda: client.await_leader("orders") == leader, "the damaged replica to lead")

    assert read_with_librdkafka(cluster) == VALUES

    client.await_serving("orders", isr=BROKERS)
    assert cluster.await_identical_replicas("orders") == intact


def test_a_flip_under_a_running_leader_is_never_served(open_shop):
    shop = open_shop()
    write_values(shop.client)
    shop.write(b"last" * 1000)  # So that the middle of the file is in a value.
    shop.fault(f"corrupt {shop.leader}")

    assert read_with_librdkafka(shop.cluster) == VALUES
    assert "damage_found" in shop.cluster.log(shop.leader)


def test_a_flip_in_pages_that_were_just_served_and_are_still_cached_is_never_served(start_cluster):
    """As when a backup program brings rotten pages back from the disk."""
    cluster = start_cluster()
    client = Client(cluster.live_brokers)
    client.create_topic("orders")
    write_values(client)
    leader = client.leader("orders")
    assert read_with_librdkafka(cluster) == VALUES
    flip(cluster.segments(leader, "orders")[0], 500_000)

    assert read_with_librdkafka(cluster) == VALUES
    assert "damage_found" in cluster.log(leader)


def test_a_backlog_from_the_disk_is_whole_and_its_damage_is_never_served(start_cluster):
    cluster = start_cluster()
    client = write_a_closed_segment(cluster)
    leader = client.leader("orders")
    closed = cluster.segments(leader, "orders")[0]
    drop_from_page_cache([closed])
    cached = cached_bytes(closed)  # All of it, if the file system lives in memory.
    assert read_with_librdkafka(cluster) == VALUES
    assert cached_bytes(closed) == cached
    assert "damage_found" not in cluster.log(leader)

    flip(closed, 500_000)
    drop_from_page_cache([closed])

    assert read_with_librdkafka(cluster) == VALUES
    assert "damage_found" in cluster.log(leader)
