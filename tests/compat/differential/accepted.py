"""The answers that differ on purpose. docs/compatibility.md has a row for each subject."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from wire import Error

from .comparison import ABSENT
from .pair import Difference
from .schemas import NO_UUID
from .settings import BROKER

ANY = object()


@dataclass(frozen=True)
class Accepted:
    """`api`, `path` and `case` are regular expressions, in which `*` is one step of a path."""

    api: str
    path: str
    kafka: object = ANY
    highwater: object = ANY
    case: str = "*"
    when: Callable[[Difference], object] = lambda _: True

    def covers(self, found: Difference) -> bool:
        patterns = ((self.api, found.api), (self.path, found.path), (self.case, found.case))
        return (
            all(re.fullmatch(pattern.replace("*", "[^/]*"), text) for pattern, text in patterns)
            and self.kafka in (ANY, found.kafka)
            and self.highwater in (ANY, found.highwater)
            and bool(self.when(found))
        )


def _refused(found: Difference) -> bool:
    return found.refused


_NOT_SERVED = (
    "*Share*|StreamsGroup*|(Add|Remove)RaftVoter"
    "|Unregister(Broker|Controller)|UpdateFeatures|DescribeTopicPartitions|ListConfigResources"
)
# The newest version of each request that Kafka has a newer one of.
NEWEST = {
    "AddOffsetsToTxn": 3,
    "AddPartitionsToTxn": 3,
    "ApiVersions": 4,
    "DeleteGroups": 2,
    "DescribeLogDirs": 4,
    "Fetch": 16,
    "FindCoordinator": 4,
    "InitProducerId": 4,
    "ListOffsets": 7,
    "ListTransactions": 1,
    "Metadata": 12,
    "OffsetCommit": 9,
    "OffsetFetch": 9,
    "Produce": 12,
    "TxnOffsetCommit": 5,
    "WriteTxnMarkers": 1,
}
_WRITE = "Responses/*/PartitionResponses/*"
_READ = "Responses/*/Partitions/*"
_SETTING = "(Topics|Results)/*/Configs"
_WITHOUT_DEFAULT_SYNONYM = (
    "(log.)?retention.ms|segment.ms|segment.jitter.ms|flush.ms|remote.storage.enable"
    "|*.throttled.replicas|errors.deadletterqueue.group.enable|remote.log.*"
)
_BUILT_IN = 5  # The source of a setting.
_DESCRIBING = "CreateTopics|DescribeConfigs"

ACCEPTED = {
    "Requests that are not served": [
        Accepted("ApiVersions", f"ApiKeys/({_NOT_SERVED})", highwater=ABSENT),
    ],
    "Versions that are not served": [
        Accepted("ApiVersions", f"ApiKeys/{api}/MaxVersion", highwater=newest)
        for api, newest in NEWEST.items()
    ],
    "OffsetCommit 1": [Accepted("ApiVersions", "ApiKeys/OffsetCommit/MinVersion", 2, 1)],
    "Features": [
        Accepted("ApiVersions", "*Features/(kraft|share|streams).version", highwater=ABSENT),
        Accepted(
            "ApiVersions", "SupportedFeatures/*/MinVersion", when=lambda d: d.kafka < d.highwater
        ),
        # Before version 4, Kafka leaves out a feature that can be off.
        Accepted("ApiVersions", "SupportedFeatures/*", ABSENT, when=lambda d: d.version == 3),
    ],
    "Fields beside an error": [
        Accepted("Produce", f"{_WRITE}/LogStartOffset", -1, when=_refused),
        Accepted("Fetch", f"{_READ}/AbortedTransactions", {}, None, when=_refused),
        Accepted("DescribeQuorum", "Topics/*/Partitions/*/LeaderId", 0, -1, when=_refused),
        Accepted("*DelegationToken", "*TimestampMs", 0, -1, when=_refused),
        Accepted("CreateDelegationToken", "*Principal(Type|Name)", highwater="", when=_refused),
        Accepted("DescribeTransactions", "*/*/Producer(Id|Epoch)", highwater=-1, when=_refused),
    ],
    "A batch that cannot be read": [
        Accepted(
            "Produce",
            f"{_WRITE}/ErrorCode",
            -1,
            Error.INVALID_RECORD,
            "malformed gzip|unknown codec",
        ),
        Accepted(
            "Produce",
            f"{_WRITE}/ErrorCode",
            Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            Error.INVALID_RECORD,
            "transactional without a producer",
        ),
    ],
    "Spare bytes after a batch, or records that are numbered wrongly": [
        Accepted(
            "Produce", f"{_WRITE}/ErrorCode", 0, Error.INVALID_RECORD, "spare bytes|offset deltas"
        ),
    ],
    "A producer's first batch in a log that never held a record": [
        Accepted(
            "Produce",
            f"{_WRITE}/ErrorCode",
            0,
            Error.OUT_OF_ORDER_SEQUENCE_NUMBER,
            "a gap in an empty log",
        ),
    ],
    "Fetch sessions": [Accepted("Fetch", "SessionId", highwater=0, case="a new session")],
    "Fetching from a follower": [
        Accepted(
            "Fetch",
            f"{_READ}/ErrorCode",
            highwater=Error.NOT_LEADER_OR_FOLLOWER,
            case="not the leader",
            when=lambda d: d.version >= 11,
        ),
    ],
    "Aborted transactions in a short fetch": [
        Accepted("Fetch", f"{_READ}/AbortedTransactions/*", highwater=ABSENT, case="one byte *"),
    ],
    "More partitions for an internal topic": [
        Accepted("CreatePartitions", "*/*/ErrorCode", 0, Error.INVALID_REQUEST, "internal topic"),
    ],
    "The id of a topic that is only validated": [
        Accepted(
            "CreateTopics",
            "*/*/TopicId",
            highwater=NO_UUID,
            when=lambda d: d.request.get("validateOnly"),
        ),
    ],
    "InitProducerId with a wrong epoch": [
        Accepted("ListTransactions", "TransactionStates/*", ABSENT, case="after a stale instance"),
    ],
    "An election in all partitions": [
        Accepted(
            "ElectLeaders",
            "ReplicaElectionResults/*",
            highwater=ABSENT,
            when=lambda d: not d.kafka["PartitionResult"],
        ),
    ],
    "Defaults": [
        Accepted(_DESCRIBING, f"{_SETTING}/max.decompressed.message.bytes(/Synonyms/*)?/Value"),
        Accepted("DescribeConfigs", f"{_SETTING}/min.insync.replicas/Synonyms/*/Value", "1", "2"),
    ],
    "How a setting is described": [
        Accepted(
            "DescribeConfigs",
            f"{_SETTING}/({_WITHOUT_DEFAULT_SYNONYM})/Synonyms/*",
            ABSENT,
            when=lambda d: d.highwater["Source"] == _BUILT_IN,
        ),
        Accepted("DescribeConfigs", f"{_SETTING}/log.retention.hours", highwater=ABSENT),
        Accepted(
            "DescribeConfigs", f"{_SETTING}/*retention.ms/Synonyms/*/Name", "log.retention.hours"
        ),
        Accepted(
            "DescribeConfigs", f"{_SETTING}/*retention.ms/Synonyms/*/Value", "168", "604800000"
        ),
        Accepted("DescribeConfigs", f"{_SETTING}/*retention.ms(/Synonyms/*)?/Value", "-2", "-1"),
        Accepted("DescribeConfigs", f"{_SETTING}/log.retention.ms/Value", None, "604800000"),
        Accepted(
            _DESCRIBING,
            f"{_SETTING}/min.cleanable.dirty.ratio(/Synonyms/0)?/Value",
            when=lambda d: float(d.kafka) == float(d.highwater),
        ),
    ],
    "Settings of loggers, groups and client metrics": [
        Accepted(
            "DescribeConfigs",
            "Results/*/ErrorCode",
            0,
            Error.INVALID_REQUEST,
            "loggers|a group|client metrics",
        ),
    ],
    "Changing a broker's settings": [
        Accepted(
            "IncrementalAlterConfigs",
            "Responses/*/ErrorCode",
            0,
            Error.INVALID_REQUEST,
            "one broker's default|threads|unknown setting",
            lambda d: d.request["Resources"][0]["ResourceType"] == BROKER,
        ),
    ],
    "An unknown operation on a setting": [
        Accepted(
            "IncrementalAlterConfigs",
            "*/*/ErrorCode",
            -1,
            Error.INVALID_REQUEST,
            "unknown operation",
        ),
    ],
    "A request out of turn in a SASL exchange": [
        Accepted("*", "Closed", False, True, "after the handshake"),
    ],
    "An unknown user under SCRAM": [
        Accepted(
            "SaslAuthenticate",
            "ErrorCode",
            Error.SASL_AUTHENTICATION_FAILED,
            0,
            "unknown user",
            lambda d: d.request["AuthBytes"].startswith(b"n,,"),
        ),
    ],
    "A group with members of both protocols": [
        Accepted(
            "JoinGroup", "ErrorCode", 0, Error.INCONSISTENT_GROUP_PROTOCOL, "a busy consumer group"
        ),
        Accepted(
            "ConsumerGroupHeartbeat",
            "ErrorCode",
            0,
            Error.GROUP_ID_NOT_FOUND,
            "a busy classic group",
        ),
    ],
    "Share groups": [
        Accepted("ShareGroupHeartbeat", "ErrorCode", highwater=Error.UNSUPPORTED_VERSION),
    ],
    "Quotas": [
        Accepted("AlterClientQuotas", "Entries/*/ErrorCode", highwater=Error.UNSUPPORTED_VERSION),
        Accepted("DescribeClientQuotas", "ErrorCode", highwater=0, case="unknown type"),
    ],
    "Changing SCRAM users": [
        Accepted(
            "AlterUserScramCredentials", "Results/*/ErrorCode", highwater=Error.UNSUPPORTED_VERSION
        ),
    ],
    "WriteTxnMarkers": [
        Accepted("WriteTxnMarkers", "*/*/*/*/*/*/ErrorCode", 0, Error.INVALID_REQUEST, "a commit"),
    ],
}


def accepts(found: Difference) -> Accepted | None:
    return next((rule for rules in ACCEPTED.values() for rule in rules if rule.covers(found)), None)
