"""The codec against Kafka's Java client, since a codec tested on itself shares its own mistakes.

Every request in `ServedRequests` joins by itself. A member is matched with Kafka's field of the
same name, so one that is named differently needs a line in RENAMED. The fields of a `Positional`
have no names, and are matched in order.
"""

import functools
import json
import re
import subprocess

import pytest

import apis
import groups
from batches import CODECS
from client import Client, about
from harness import HIGHWATER, ROOT
from wire import INT16, Error, encode, frame, request_header

# Kafka 4 has dropped this version, so tests/process/support/groups.py stands in for its encoder.
NOT_IN_JAVA = ("OffsetCommit", 8, 1)

# Our member: the fields of Kafka's that it may stand for, in snake case and without "_ms".
RENAMED = {
    "authorized_operations": ["topic_authorized_operations"],
    "commit": ["committed", "transaction_result"],
    "config_error": ["topic_config_error_code"],
    "controller": ["controller_id"],
    "epoch": ["producer_epoch"],
    "error": ["error_code", "partition_error_code"],
    "error_message": ["batch_index_error_message"],
    "forgotten_topics": ["forgotten_topics_data"],
    "generation": ["generation_id", "generation_id_or_member_epoch"],
    "host": ["host_filter"],
    "id": ["broker_id", "node_id", "producer_id", "topic_id"],
    "index": ["batch_index", "partition", "partition_id", "partition_index"],
    "isr": ["isr_nodes"],
    "keys": ["configuration_keys", "coordinator_keys"],
    "leader": ["leader_id"],
    "longer_than_ms": ["duration_filter"],
    "max_bytes": ["partition_max_bytes"],
    "name": ["resource_name", "topic", "topic_name"],
    "operation": ["config_operation"],
    "owned": ["topic_partitions"],
    "partitions": [
        "partition_data",
        "partition_indexes",
        "partition_responses",
        "partition_result",
        "results_by_partition",
    ],
    "pattern_type": ["pattern_type_filter", "resource_pattern_type"],
    "principal": ["principal_filter"],
    "producer_epoch": ["v3and_below_producer_epoch"],
    "producer_id": ["v3and_below_producer_id"],
    "producer_ids": ["producer_id_filters"],
    "producers": ["active_producers"],
    "replicas": ["broker_ids", "replica_nodes"],
    "resource_name": ["resource_name_filter"],
    "resource_type": ["resource_type_filter"],
    "resources": ["responses", "results"],
    "source": ["config_source"],
    "started": ["transaction_start_time"],
    "state": ["transaction_state"],
    "states": ["state_filters"],
    "timeout": ["transaction_timeout"],
    "topic": ["topic_id"],
    "topics": [
        "replica_election_results",
        "responses",
        "results",
        "results_by_topic_v3and_below",
        "topic_data",
        "topic_partitions",
        "v3and_below_topics",
    ],
    "transaction_start": ["current_txn_start_offset"],
    "transactional_id": ["v3and_below_transactional_id"],
    "transactions": ["transaction_states"],
    "type": ["config_type", "resource_type"],
    "unknown_states": ["unknown_state_filters"],
}


def converse(command, lines):
    """Gives a program these lines, and parses each line of its answer as JSON."""
    answer = subprocess.run(
        command, input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True, timeout=240
    )
    return [json.loads(line) for line in answer.stdout.splitlines()]


def highwater(lines):
    return converse([HIGHWATER.parent / "tests" / "codec_echo"], lines)


@pytest.fixture(scope="module")
def codec_check(java):
    return functools.partial(converse, java.command("CodecCheck"))


@pytest.fixture(scope="module")
def samples(codec_check):
    """Seeded requests and responses of every served version, as Java encodes them."""
    versions = [
        (api["name"], api["key"], version)
        for api in highwater(["served"])
        for version in range(api["oldest"], api["newest"] + 1)
    ]
    versions.remove(NOT_IN_JAVA)
    samples = codec_check(f"messages {key} {version}" for _, key, version in versions)
    assert {(s["name"], s["key"], s["version"], s["kind"]) for s in samples} == {
        (*version, kind) for version in versions for kind in ("Request", "Response")
    }
    return samples


@functools.cache
def member_at(place):
    """The name of the member in the `wire(...)` call at FILE:LINE:POSITION."""
    path, line, position = place.rsplit(":", 2)
    path = ROOT / path[path.rindex("proto/kafka/") :]
    text = path.read_text().splitlines()[int(line) - 1]
    if "wire(value), ..." in text:
        return int(position)
    return re.search(r"wire\((?:\w+\.)*(\w+)", text)[1]


def member_for(field, members):
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field).lower().removesuffix("_ms")
    if name in members:
        return name
    return next((member for member in members if name in RENAMED.get(member, [])), None)


def parse_default(text):
    words = {"null": None, "true": True, "false": False, "": ""}
    return words[text] if text in words else int(text, 0)


def compare(ours, theirs, path):
    if isinstance(theirs, dict):
        assert isinstance(ours, dict), path
        compare_struct({member_at(place): value for place, value in ours.items()}, theirs, path)
    elif isinstance(theirs, list):
        assert isinstance(ours, list), path
        assert len(ours) == len(theirs), path
        for our_element, their_element in zip(ours, theirs, strict=True):
            compare(our_element, their_element, f"{path}[]")
    else:
        assert ours == theirs, path


def compare_struct(members, theirs, path):
    for field, value in theirs["sent"].items():
        positions = (member for member in members if isinstance(member, int))
        member = member_for(field, members) or next(positions, None)
        assert member is not None, f"{path}.{field} matches none of {list(members)}"
        compare(members.pop(member), value, f"{path}.{field}")
    # Fields that were not sent may belong to versions that are not served, and have no member.
    for field in theirs["unset"]:
        if member := member_for(field, members):
            assert not members.pop(member), f"{path}.{field} was not sent"
    for field, default in theirs["defaults"].items():
        if member := member_for(field, members):
            assert members.pop(member) == parse_default(default), f"default of {path}.{field}"


def test_every_served_version_agrees_with_the_java_client(samples):
    echoes = highwater(
        f"Request {s['frame']}"
        if s["kind"] == "Request"
        else f"Response {s['key']} {s['version']} {s['frame']}"
        for s in samples
    )
    for sample, echo in zip(samples, echoes, strict=True):
        title = "{name}{kind} v{version}".format(**sample)
        assert "error" not in echo, f"{title}: {echo['error']}"
        compare(echo["fields"], sample["fields"], title)
        assert echo["frame"] == sample["frame"], title
        assert echo["shortest"] == len(sample["frame"]) // 2, f"a truncated {title} decodes"


def test_the_version_that_java_lacks_agrees_with_the_tests_own_encoder():
    request = {"group": "g", "generation": 3, "member": "m"}
    request |= about("t", 5, offset=7, time=9, metadata="n")
    sent = request_header(groups.COMMIT, 1) + encode(groups.COMMIT.request, request)
    [echo] = highwater([f"Request {sent.hex()}"])

    def fields(**sent):
        return {"sent": sent, "unset": [], "defaults": {}}

    partition = fields(
        index=5, committed_offset=7, commit_timestamp=9, committed_metadata=b"n".hex()
    )
    topic = fields(name=b"t".hex(), partitions=[partition])
    expected = fields(group_id=b"g".hex(), generation=3, member_id=b"m".hex(), topics=[topic])
    compare(echo["fields"], expected, "OffsetCommitRequest v1")
    assert echo["frame"] == sent.hex()


def test_a_broker_answers_every_served_version_whatever_its_fields_hold(start_cluster, samples):
    """Some clients never ask which versions there are, so a range may have no hole."""
    client = Client(start_cluster("--brokers", "1", "--controllers", "1").live_brokers)
    for key_type in (0, 1):
        found = client.call(apis.FIND_COORDINATOR, {"key": "any", "key_type": key_type})
        assert found.error == Error.NONE
    answers = []
    with client.connect() as connection:
        for sample in (sample for sample in samples if sample["kind"] == "Request"):
            request = bytes.fromhex(sample["frame"])
            connection.socket.sendall(frame(request))
            answer = connection.read(int.from_bytes(connection.read(4)))
            assert answer[:4] == request[4:8], "the correlation id"
            answers.append(f"Response {sample['key']} {sample['version']} {answer.hex()}")
    assert [echo["error"] for echo in highwater(answers) if "error" in echo] == []


def test_a_version_just_outside_its_range_closes_the_connection(client, samples):
    """Each request is well formed in the version next to it. ApiVersions alone gets an answer."""
    requests = {(s["key"], s["version"]): s["frame"] for s in samples if s["kind"] == "Request"}
    served = {*requests, NOT_IN_JAVA[1:]}
    for (key, version), request in requests.items():
        for unserved in (version - 1, version + 1):
            if (key, unserved) in served or key == apis.API_VERSIONS.key:
                continue
            with client.connect() as connection:
                header = encode(INT16, key) + encode(INT16, unserved)
                connection.socket.sendall(frame(header + bytes.fromhex(request)[len(header) :]))
                assert connection.closes_without_reply(), (key, unserved)


def test_batches_agree_with_the_java_client_from_every_codec_to_every_codec(codec_check):
    produced = codec_check(f"build {codec}" for codec in CODECS)
    cases = [(batch, codec) for batch in produced for codec in CODECS]
    echoes = highwater(
        f"batch {codec.replace('none', 'uncompressed')} {batch['bytes']}" for batch, codec in cases
    )
    assert [echo["error"] for echo in echoes if "error" in echo] == []
    stored = codec_check(f"read {echo['stored']}" for echo in echoes)

    assert len(cases) == len(CODECS) ** 2
    for (batch, codec), echo, reread in zip(cases, echoes, stored, strict=True):
        title = f"{batch['codec']} to {codec}"
        assert reread["codec"] == codec, title
        assert echo["header"] == reread["header"] == batch["header"], title
        assert echo["records"] == reread["records"] == batch["records"], title
        if codec == batch["codec"]:
            assert echo["stored"] == batch["bytes"], title
        if codec == "none":
            assert echo["rebuilt"] == produced[0]["bytes"], title
