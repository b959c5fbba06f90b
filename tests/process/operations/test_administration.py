"""Looking at the cluster, its quorum and its disks, and the settings that Kafka's tools change."""

import shutil
import time
from pathlib import Path

import pytest

import apis
from admin import (
    ALTER_REPLICA_LOG_DIRS,
    APPEND,
    DELETE,
    DESCRIBE_CLUSTER,
    DESCRIBE_LOG_DIRS,
    SET,
    SUBTRACT,
    Admin,
)
from batches import batch_of
from client import BROKER, TOPIC, only_partition
from harness import BROKERS, wait_for
from wire import Error

FROM_TOPIC, FROM_BROKER, FROM_ALL_BROKERS, FROM_FILE, FROM_DEFAULT = range(1, 6)
RATE = "leader.replication.throttled.rate"
RATES = [
    RATE,
    "follower.replication.throttled.rate",
    "replica.alter.log.dirs.io.max.bytes.per.second",
]
REPLICAS = "leader.replication.throttled.replicas"


@pytest.fixture
def admin(cluster):
    return Admin(cluster.live_brokers)


def synonyms(admin, kind, name, key):
    request = {"resources": [{"type": kind, "name": name, "keys": [key]}], "synonyms": True}
    [setting] = admin.call(apis.DESCRIBE_CONFIGS, request).resources[0].settings
    places = [(place.name, place.value, place.source) for place in setting.synonyms]
    assert (setting.value, setting.source) == places[0][1:]
    return places


def await_level_quorum(admin):
    def level():
        log = admin.quorum()
        return log if {r.log_end for r in log.voters + log.observers} == {log.committed} else None

    return wait_for(level, "every node to hold the whole metadata log")


def test_the_cluster_lists_a_fenced_broker_only_on_request(start_cluster):
    cluster = start_cluster()
    admin = Admin(cluster.live_brokers)

    def describe(fenced=False, endpoint_type=1):
        request = {"operations": False, "endpoint_type": endpoint_type, "fenced": fenced}
        return admin.call(DESCRIBE_CLUSTER, request)

    cluster.kill(1)
    wait_for(lambda: len(describe().brokers) == 2, "broker 1 to be fenced")

    live = describe()
    assert {b.id: f"{b.host}:{b.port}" for b in live.brokers} == cluster.live_brokers()
    assert live.controller in cluster.live_brokers()
    assert {b.id: b.fenced for b in describe(fenced=True).brokers} == {1: True, 2: False, 3: False}
    controllers = describe(endpoint_type=2)
    assert (controllers.error, controllers.brokers) == (Error.MISMATCHED_ENDPOINT_TYPE, [])


def test_any_broker_describes_the_quorum(cluster, admin):
    for broker in BROKERS:
        log = admin.quorum(broker)
        assert (log.error, log.leader) == (Error.NONE, cluster.status()["controller"])
        assert [voter.id for voter in log.voters] == [101, 102, 103]
        assert [observer.id for observer in log.observers] == BROKERS
    log = await_level_quorum(admin)
    for replica in log.voters + log.observers:
        assert (
            replica.caught_up_at == replica.heard_at == pytest.approx(time.time() * 1000, abs=3e4)
        )
    assert admin.quorum(topic="orders").error == Error.UNKNOWN_TOPIC_OR_PARTITION


def test_the_quorum_shows_a_voter_that_is_behind(start_cluster):
    cluster = start_cluster()
    admin = Admin(cluster.live_brokers)
    before = await_level_quorum(admin)
    paused = next(voter.id for voter in before.voters if voter.id != before.leader)
    cluster.pause(paused)
    admin.create_topic("orders")

    after = admin.quorum()
    ends = {voter.id: voter.log_end for voter in after.voters}
    assert before.committed <= ends.pop(paused) < after.committed
    assert min(ends.values()) >= after.committed

    cluster.resume(paused)
    await_level_quorum(admin)


def test_a_node_with_both_roles_is_only_a_voter(start_cluster):
    log = Admin(start_cluster("--combined", "--brokers", "4").live_brokers).quorum()
    assert [voter.id for voter in log.voters] == [1, 2, 3]
    assert [observer.id for observer in log.observers] == [4]


def test_log_dirs_count_the_bytes_of_segments_only(cluster, admin, name):
    admin.create_topic(name, partitions=2, settings={"segment.bytes": 1 << 20})
    for _ in range(3):
        admin.write(name, bytes(600_000))

    def describe(broker, topics):
        [directory] = admin.call(DESCRIBE_LOG_DIRS, {"topics": topics}, broker).dirs
        return directory

    def sizes(directory):
        return {(t.name, p.index): p.size for t in directory.topics for p in t.partitions}

    for broker in BROKERS:
        stored = len(cluster.stored(broker, name))
        everything = describe(broker, None)
        assert everything.path == cluster.nodes[broker]["log_dir"]
        assert 0 < everything.usable <= everything.total == shutil.disk_usage(everything.path).total
        assert sizes(everything).items() >= {((name, 0), stored), ((name, 1), 0)}
        some = [{"name": name, "partitions": [0, 9]}, {"name": "missing", "partitions": [0]}]
        assert sizes(describe(broker, some)) == {(name, 0): stored}
        assert sizes(describe(broker, [])) == {}


def test_a_replica_can_only_stay_in_its_brokers_one_directory(cluster, admin, name):
    def move(broker, path):
        request = {"dirs": [{"path": path, "topics": [{"name": name, "partitions": [0]}]}]}
        return only_partition(admin.call(ALTER_REPLICA_LOG_DIRS, request, broker)).error

    admin.place(name, [1])
    first, second = (cluster.nodes[broker]["log_dir"] for broker in (1, 2))
    assert move(1, first) == move(1, first + "/") == Error.NONE
    assert move(1, str(Path(first).parent)) == Error.LOG_DIR_NOT_FOUND
    assert move(2, second) == Error.REPLICA_NOT_AVAILABLE


def test_a_brokers_throttles_are_set_read_back_kept_and_deleted(start_cluster):
    cluster = start_cluster(settings={"metadata.log.max.entries.between.snapshots": 2})
    admin = Admin(cluster.live_brokers)
    assert admin.change(BROKER, "", (RATE, SET, 500)).error == Error.NONE
    assert admin.change(BROKER, "1", *((key, SET, 1000) for key in RATES)).error == Error.NONE
    cluster.kill(*cluster.nodes)
    cluster.up()

    def throttles(name, broker):
        settings = admin.settings(name, BROKER, broker).values()
        return {s.name: (s.value, s.source) for s in settings if s.name in RATES}

    shared = {RATE: ("500", FROM_ALL_BROKERS)}
    assert throttles("1", 1) == dict.fromkeys(RATES, ("1000", FROM_BROKER))
    assert throttles("2", 2) == throttles("", 3) == shared
    assert synonyms(admin, BROKER, "1", RATE) == [
        (RATE, "1000", FROM_BROKER),
        (RATE, "500", FROM_ALL_BROKERS),
    ]

    for _ in range(2):  # The tool also deletes those that were never set.
        assert (
            admin.change(BROKER, "1", *((key, DELETE, None) for key in RATES)).error == Error.NONE
        )
    assert throttles("1", 1) == shared
    replace = {"resources": [{"type": BROKER, "name": "", "settings": []}], "validate_only": False}
    assert admin.call(apis.ALTER_CONFIGS, replace).resources[0].error == Error.NONE
    assert throttles("1", 1) == {}


@pytest.mark.parametrize(
    ("broker", "changes", "error", "cause"),
    [
        ("1", [(RATE, SET, "fast")], Error.INVALID_REQUEST, RATE),
        ("1", [(RATE, SET, -1)], Error.INVALID_REQUEST, RATE),
        ("1", [(RATE, SET, None)], Error.INVALID_REQUEST, "no value"),
        ("1", [(RATE, SET, 1), (RATE, DELETE, None)], Error.INVALID_REQUEST, "twice"),
        ("1", [(RATE, SET, 1), ("node.id", SET, 7)], Error.INVALID_REQUEST, "node.id"),
        ("1", [(RATE, 9, 1)], Error.INVALID_REQUEST, "operation"),
        ("1", [(RATE, APPEND, 1)], Error.INVALID_CONFIG, "list"),
        ("2", [(RATE, SET, 1)], Error.INVALID_REQUEST, "broker 1"),
        ("1", [("log.retention.ms", SET, 1)], Error.INVALID_REQUEST, "--entity-default"),
        ("", [("retention.ms", SET, 1)], Error.INVALID_REQUEST, "set log.retention.ms"),
    ],
)
def test_a_bad_change_to_a_broker_is_refused_with_the_cause(admin, broker, changes, error, cause):
    answer = admin.change(BROKER, broker, *changes)
    assert answer.error == error
    assert cause in answer.message
    assert RATE not in admin.settings("1", BROKER)


def test_a_throttle_that_is_only_validated_is_not_stored(admin):
    assert admin.change(BROKER, "1", (RATE, SET, 1), validate_only=True).error == Error.NONE
    assert RATE not in admin.settings("1", BROKER)


@pytest.mark.parametrize("key", [REPLICAS, "follower.replication.throttled.replicas"])
def test_a_topics_throttled_replicas_are_a_list(admin, topic, key):
    def after(operation, value):
        error = admin.change(TOPIC, topic, (key, operation, value)).error
        return error, admin.settings(topic)[key].value

    assert after(APPEND, "0:1") == (Error.NONE, "0:1")
    assert after(APPEND, "0:2, 0:1,0:3") == (Error.NONE, "0:1,0:2,0:3")
    assert after(SUBTRACT, "0:2,0:9") == (Error.NONE, "0:1,0:3")
    for bad in ("1", "0:", "a:b", "*"):
        assert after(APPEND, bad) == (Error.INVALID_CONFIG, "0:1,0:3")
    assert after(SET, "*") == (Error.NONE, "*")
    assert after(DELETE, None) == (Error.NONE, "")
    assert admin.change(TOPIC, topic, ("retention.ms", APPEND, 1)).error == Error.INVALID_CONFIG


def test_a_list_cannot_grow_beyond_what_can_be_described(admin, topic):
    first, second = (",".join(f"{p}:{broker}" for p in range(3000)) for broker in (1, 2))
    assert admin.change(TOPIC, topic, (REPLICAS, APPEND, first)).error == Error.NONE
    assert admin.change(TOPIC, topic, (REPLICAS, APPEND, second)).error == Error.INVALID_CONFIG
    assert admin.settings(topic)[REPLICAS].value == first


def test_appending_starts_from_the_default(admin, topic):
    assert admin.change(TOPIC, topic, ("cleanup.policy", APPEND, "compact")).error == Error.NONE
    assert set(admin.settings(topic)["cleanup.policy"].value.split(",")) == {"compact", "delete"}


def test_synonyms_list_every_place_that_gives_a_value(start_cluster):
    admin = Admin(start_cluster(settings={"log.segment.bytes": 2_000_000}).live_brokers)
    admin.create_topic("orders", settings={"segment.bytes": 3_000_000})
    assert synonyms(admin, TOPIC, "orders", "segment.bytes") == [
        ("segment.bytes", "3000000", FROM_TOPIC),
        ("log.segment.bytes", "2000000", FROM_FILE),
        ("log.segment.bytes", str(1 << 30), FROM_DEFAULT),
    ]


def test_a_topic_can_be_created_as_kafka_streams_does(admin, name):
    settings = {
        "cleanup.policy": "compact",
        "segment.bytes": "52428800",
        "message.timestamp.type": "CreateTime",
        "min.compaction.lag.ms": "86400000",
        "retention.ms": "-1",
    }
    admin.create_topic(name, settings=settings)
    described = admin.settings(name).values()
    assert {s.name: s.value for s in described if s.source == FROM_TOPIC} == settings


def test_the_timestamp_type_takes_effect_on_a_live_log(admin, topic):
    assert admin.produce(topic, batch_of(b"before")).append_time == -1
    admin.alter(topic, "message.timestamp.type", "LogAppendTime")
    assert admin.produce(topic, batch_of(b"after")).append_time > 0


def test_names_that_kafka_keeps_or_confuses_are_refused(admin, name):
    assert admin.try_create_topic("__cluster_metadata").error == Error.INVALID_REQUEST
    assert admin.try_create_topic(f"{name}.a").error == Error.NONE
    assert admin.try_create_topic(f"{name}_a").error == Error.INVALID_TOPIC_EXCEPTION


def test_names_collide_only_if_they_differ_in_nothing_but_dots_and_underscores(admin, name):
    for ending in ("_a.b_", ".a_c", "_a_bb", "_a.b", "-a.b_", "_a.b__"):
        assert admin.try_create_topic(name + ending).error == Error.NONE
    for ending, taken in {".a_b.": "_a.b_", "_a.c": ".a_c", ".a.b": "_a.b"}.items():
        answer = admin.try_create_topic(name + ending)
        assert answer.error == Error.INVALID_TOPIC_EXCEPTION
        assert f"collides with '{name}{taken}'" in answer.message
