"""What must differ between two answers is taken out here. All the rest is compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cramjam

from batches import Batch, now_ms, split_batches

from .schemas import NO_UUID, Message, api_name
from .side import Side

ABSENT = "absent"
SPREAD = "spread"  # In the name of a topic whose replicas each system places by itself.

_STARTED = now_ms()  # The scenarios date their records before this, or hours after it.

# Each system makes these up. They must correspond one to one.
_KINDS_OF_ID = {
    "TopicId": "topic",
    "ProducerId": "producer",
    "ProducerIdFilters": "producer",
    "V3AndBelowProducerId": "producer",
    "MemberId": "member",
    "Leader": "member",
    "ClusterId": "cluster",
    "LogDir": "directory",
    "Path": "directory",
    "ReplicaDirectoryId": "directory id",
}
_NO_ID = (None, "", -1, NO_UUID)
_WORDING = ("ErrorMessage", "BatchIndexErrorMessage")
_TIMES = re.compile(r".*Timestamp|TransactionStartTimeMs")
_AMOUNTS = ("FinalizedFeaturesEpoch", "TotalBytes", "UsableBytes", "LogEndOffset")
# The order of these lists has a meaning. Kafka sends most others in the order of a hash table.
_ORDERED = ("Records", "Synonyms", "ReplicaNodes", "Replicas")
# An entry of a list goes by the first of these that it has.
_NAMES = (
    *("Name", "Topic", "TopicName", "GroupId", "TransactionalId", "ResourceName", "Key", "ApiKey"),
    *("Index", "PartitionIndex", "Partition", "PartitionId", "BatchIndex", "FirstOffset"),
    *("TopicId", "MemberId", "ProducerId", "NodeId", "BrokerId", "ReplicaId"),
    *("User", "Mechanism"),
)


@dataclass(frozen=True)
class Id:
    kind: str
    value: object
    is_kafkas: bool = True  # If not, it is Highwater's, and has no counterpart yet.

    def __repr__(self) -> str:
        return f"{self.kind} {self.value.hex() if isinstance(self.value, bytes) else self.value}"


class Ids:
    """The scenarios know only Kafka's ids. This keeps Highwater's for each."""

    def __init__(self) -> None:
        self._ours: dict[Id, object] = {}
        self._kafkas: dict[Id, Id] = {}

    def match(self, kafkas: object, ours: object) -> None:
        is_new = isinstance(ours, Id) and not ours.is_kafkas and ours not in self._kafkas
        if is_new and isinstance(kafkas, Id) and isinstance(ours, Id) and kafkas not in self._ours:
            self._ours[kafkas] = ours.value
            self._kafkas[ours] = kafkas

    def in_kafkas_terms(self, ours: Id) -> Id:
        ours = replace(ours, is_kafkas=False)
        return self._kafkas.get(ours, ours)

    def for_highwater(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.for_highwater(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.for_highwater(item, field) for item in value]
        if isinstance(value, Batch):
            return replace(value, producer_id=self.for_highwater(value.producer_id, "ProducerId"))
        if field not in _KINDS_OF_ID or value in _NO_ID:
            return value
        known = Id(_KINDS_OF_ID[field], value)
        self.match(known, replace(known, is_kafkas=False))  # A scenario may have made it up.
        return self._ours.get(known, value)


@dataclass
class Normaliser:
    """Turns an answer into a tree of dicts that can be compared with the other system's."""

    api: str
    side: Side
    ids: Ids | None  # Only for Highwater's answers.
    prefix: str  # Of this scenario's names. What earlier ones left behind is passed over.

    def struct(self, message: Message, topic: str = "") -> Message:
        topic = message.get("Name") or topic
        tree = {
            name: self._field(name, value, topic)
            for name, value in message.items()
            if name not in _WORDING
        }
        if message.get("Port", -1) > 0:
            address = f"{message['Host'].replace('localhost', '127.0.0.1')}:{message['Port']}"
            owners = [b for b, known in self.side.brokers.items() if known == address]
            tree["Host"] = tree["Port"] = f"of brokers {owners}"
        if message.get("LogAppendTimeMs", -1) >= _STARTED:
            write = (self.prefix, topic, message["Index"], message["BaseOffset"])
            first = self.side.append_times.setdefault(write, message["LogAppendTimeMs"])
            same = first == message["LogAppendTimeMs"]
            tree["LogAppendTimeMs"] = "as first told" if same else "another time"
        return tree

    def _field(self, name: str, value: Any, topic: str) -> Any:
        if name == "Records" and value is not None:
            value = [_describe(batch) for batch in split_batches(value)]
        if SPREAD in topic and name in ("ReplicaNodes", "IsrNodes"):
            return f"{len(value)} brokers"
        if isinstance(value, list):
            return self._list(name, value, topic)
        if isinstance(value, dict):
            return self.struct(value, topic)
        if name in _KINDS_OF_ID and value not in _NO_ID:
            known = Id(_KINDS_OF_ID[name], value)
            return self.ids.in_kafkas_terms(known) if self.ids else known
        if name == "ControllerId" or (SPREAD in topic and name == "LeaderId"):
            return "a broker" if value in self.side.brokers else value
        if _TIMES.fullmatch(name) and _STARTED <= value <= now_ms():
            return "by the broker's clock"
        in_raft = self.api == "DescribeQuorum" and name in ("HighWatermark", "LeaderEpoch")
        in_internal_topic = topic.startswith("__") and name == "PartitionSize"
        if in_internal_topic or ((name in _AMOUNTS or in_raft) and value > 0):
            return "some"
        if name == "AuthBytes":  # SCRAM's nonce, salt and signature.
            return re.sub(rb"\b([rsv]=)[^,]+", rb"\1", value)
        if name == "Documentation" and value:
            return "some"
        return api_name(value) if name == "ApiKey" else value

    def _list(self, name: str, items: list[Any], topic: str) -> Any:
        if items and not isinstance(items[0], dict):
            return items if name in _ORDERED else sorted(items)
        entries: Message = {}
        for position, item in enumerate(self.struct(item, topic) for item in items):
            names = (item[field] for field in _NAMES if item.get(field) is not None)
            key = str(position if name in _ORDERED else next(names, position))
            if re.match(r"run\d+-", key) and not key.startswith(self.prefix):
                continue
            while key in entries:
                key += " again"
            entries[key] = item
        return entries


def _describe(batch: Batch) -> Message:
    """Two libraries need not compress alike."""
    fields = {name.title().replace("_", ""): value for name, value in vars(batch).items()}
    if batch.codec == "snappy":
        fields["Payload"] = bytes(cramjam.snappy.decompress_raw(batch.payload))
    elif batch.codec != "none":
        fields["Payload"] = bytes(getattr(cramjam, batch.codec).decompress(batch.payload))
    return fields


def differences(kafkas: Any, ours: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    if not isinstance(kafkas, dict) or not isinstance(ours, dict):
        if kafkas != ours:
            yield path, kafkas, ours
        return
    codes = [key for key in kafkas if key.endswith("ErrorCode") and kafkas[key] != ours.get(key)]
    for key in codes or kafkas | ours:  # Beside different errors, all else differs too.
        below = f"{path}/{key}" if path else key
        yield from differences(kafkas.get(key, ABSENT), ours.get(key, ABSENT), below)
