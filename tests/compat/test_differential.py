"""Highwater and Apache Kafka get the same seeded requests, and must give the same answers.

`--seeds 7,8` tries other seeds. The package `differential` says how it works.
"""

import contextlib
import re

import pytest

from differential.accepted import ACCEPTED, NEWEST, accepts
from differential.pair import KAFKA_SETTINGS, SETTINGS, Pair
from differential.records import Partition
from differential.scenarios import SASL_SCENARIOS, SCENARIOS, run_all
from differential.security import PASSWORD, USER
from differential.side import Side
from harness import ROOT, Cluster, KafkaCluster

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# There is no authorizer, no share group, no key for tokens, and no change of users.
ALWAYS_REFUSED = {"DescribeAcls", "CreateAcls", "DeleteAcls", "ShareGroupHeartbeat"}
ALWAYS_REFUSED |= {f"{verb}DelegationToken" for verb in ("Create", "Renew", "Expire", "Describe")}
ALWAYS_REFUSED |= {"AlterUserScramCredentials"}
# These filter instead of refusing.
NEVER_REFUSED = {"DescribeLogDirs", "ListGroups", "ListPartitionReassignments", "ListTransactions"}


@contextlib.contextmanager
def both_systems(directory, sasl):
    with contextlib.ExitStack() as stack:
        kafka = stack.enter_context(contextlib.closing(KafkaCluster(directory / "kafka")))
        ours = stack.enter_context(contextlib.closing(Cluster(directory / "highwater")))
        if sasl:
            user = f"{USER}:{PASSWORD}"
            kafka.up("--secure", user)
            ours.up("--brokers", "1", "--combined", "--security", "sasl_plaintext", "--user", user)
            listeners = dict(entry.split("://") for entry in kafka.nodes[1]["secure_listeners"])
            kafkas = {1: listeners["SASL_PLAINTEXT"]}
        else:
            kafka.up(settings=SETTINGS | KAFKA_SETTINGS)
            ours.up("--controllers", "1", settings=SETTINGS)
            kafkas = kafka.live_brokers()
        sides = (Side(kafkas, first_index=0), Side(ours.live_brokers(), first_index=1))
        yield Pair(*(stack.enter_context(contextlib.closing(side)) for side in sides))
        assert kafka.crashed() == ours.crashed() == []


@pytest.fixture(scope="module")
def pair(request, tmp_path_factory):
    if request.config.getoption("--system") == "kafka":
        pytest.skip("it runs both systems, as a part of Highwater's run")
    seeds = [int(seed) for seed in request.config.getoption("--seeds").split(",")]
    with both_systems(tmp_path_factory.mktemp("sasl"), sasl=True) as secure:
        for seed in seeds:
            run_all(secure, SASL_SCENARIOS, seed)
    with both_systems(tmp_path_factory.mktemp("differential"), sasl=False) as pair:
        pair.asked += secure.asked
        pair.differences += secure.differences
        pair.prepare()
        for seed in seeds:
            run_all(pair, SCENARIOS, seed)
        print(f"{len(pair.asked)} requests were compared")
        yield pair


def test_the_answers_differ_only_as_is_accepted(pair):
    unexpected = {
        (d.api, d.case, re.sub(r"\d+", "", d.path)): d for d in pair.differences if not accepts(d)
    }
    if unexpected:
        pytest.fail("\n".join(map(str, unexpected.values())), pytrace=False)


def test_every_advertised_version_was_compared(pair):
    advertised = {(api, version) for api, versions in pair.served.items() for version in versions}
    assert [api for api, versions in pair.served.items() if not versions] == []
    assert advertised - {(api, version) for api, version, _ in pair.asked} == set()


def test_every_request_was_both_accepted_and_refused(pair):
    assert pair.served.keys() - {api for api, _, ok in pair.asked if ok} <= ALWAYS_REFUSED
    assert pair.served.keys() - {api for api, _, ok in pair.asked if not ok} <= NEVER_REFUSED


def test_every_accepted_difference_still_occurs(pair):
    rules = (rule for rules in ACCEPTED.values() for rule in rules)
    assert [rule for rule in rules if not any(map(rule.covers, pair.differences))] == []


def test_a_record_that_only_one_system_has_is_found(pair):
    """This shows that the comparison can fail."""
    second = Pair(pair.kafka, pair.highwater)
    second.runs = pair.runs + 1
    log = Partition(second, [1])
    partitions = [{"Index": 0, "Records": log.batch(1)}]
    request = {"Acks": -1, "TopicData": [{"Name": log.topic, "PartitionData": partitions}]}
    second.highwater.call("Produce", 9, request | {"TimeoutMs": 20_000})

    log.produce({"records": log.batch()})

    [found] = [found for found in second.differences if found.api == "Produce"]
    assert (found.path.split("/")[-1], found.kafka, found.highwater) == ("BaseOffset", 0, 1)


def test_the_manual_lists_every_accepted_difference():
    manual = (ROOT / "docs/compatibility.md").read_text()
    rows = {line.split("|")[1].strip(): line for line in manual.splitlines() if line[:1] == "|"}
    assert ACCEPTED.keys() - rows.keys() == set()
    for api, newest in NEWEST.items():
        assert re.search(rf"\b{api} {newest}\b", rows["Versions that are not served"])
