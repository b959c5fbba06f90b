"""Any version of any request, laid out by the schemas in Kafka's jar, and so not by our own code.

A message is a dict with Kafka's names for its fields. One request serves every version: a field
that the version lacks is left out, and one that the request lacks has its default.
"""

import functools
import io
import json
import os
import re
import struct
import zipfile
from typing import Any

from harness import KAFKA, run
from wire import INT16, INT32, STRING, encode, read_varint, varint

Message = dict[str, Any]

NO_UUID = bytes(16)
_NUMBERS = {"bool": "?", "int8": "b", "int16": "h", "uint16": "H", "int32": "i", "int64": "q"}
_NUMBERS["float64"] = "d"


@functools.cache
def _schemas() -> dict[str, Any]:
    jars = run(KAFKA, "classpath", timeout=900).stdout.strip().split(os.pathsep)
    with zipfile.ZipFile(next(jar for jar in jars if "kafka-clients" in jar)) as jar:
        names = (name for name in jar.namelist() if re.match(r"common/message/.*\.json", name))
        texts = [re.sub(r"(?m)^\s*//.*", "", jar.read(name).decode()) for name in names]
    return {schema["name"]: schema for schema in map(json.loads, texts)}


@functools.cache
def api_name(key: int) -> str:
    requests = (schema for schema in _schemas().values() if schema["type"] == "request")
    return str(next(s["name"] for s in requests if s["apiKey"] == key).removesuffix("Request"))


@functools.cache
def _span(text: str) -> range:
    if text == "none":
        return range(0)
    ends = text.replace("+", "-32767").split("-")
    return range(int(ends[0]), int(ends[-1]) + 1)


def valid_versions(api: str) -> range:
    return _span(_schemas()[f"{api}Request"]["validVersions"])


class _Layout:
    def __init__(self, name: str, version: int) -> None:
        self.schema = _schemas()[name]
        self.version = version
        self.flexible = version in _span(self.schema["flexibleVersions"])

    def members(self, field: Message) -> list[Message]:
        common = {each["name"]: each for each in self.schema.get("commonStructs", [])}
        holder = field if "fields" in field else common[field["type"].removeprefix("[]")]
        return list(holder["fields"])

    def has(self, field: Message, versions: str = "versions") -> bool:
        return self.version in _span(field.get(versions, "none"))

    def default(self, field: Message) -> Any:
        kind, text = field["type"], str(field.get("default", ""))
        if kind == "bool":
            return text.lower() == "true"
        if kind in _NUMBERS:
            return int(text or "0", 0)
        if text == "null":
            return None
        if kind.startswith("[]"):
            return []
        return {"string": text, "uuid": NO_UUID, "bytes": b"", "records": b""}.get(kind)

    def write_struct(self, fields: list[Message], message: Message) -> bytes:
        """Sends no tagged field, since only brokers have any in their requests."""
        unknown = message.keys() - {field["name"] for field in fields}
        assert not unknown, f"{self.schema['name']} has no {unknown}"
        written = (
            self.write(field, field["type"], message.get(field["name"], self.default(field)))
            for field in fields
            if self.has(field) and "tag" not in field
        )
        return b"".join(written) + (varint(0) if self.flexible else b"")

    def write(self, field: Message, kind: str, value: Any) -> bytes:
        if kind in _NUMBERS:
            return struct.pack(">" + _NUMBERS[kind], value)
        if kind == "uuid":
            return bytes(value)
        if kind[0].isupper():
            return self.write_struct(self.members(field), value)
        if value is None:
            length, body = -1, b""
        elif kind.startswith("[]"):
            length, body = len(value), b"".join(self.write(field, kind[2:], v) for v in value)
        else:
            body = value.encode() if kind == "string" else bytes(value)
            length = len(body)
        if self.flexible:
            return varint(length + 1) + body
        return encode(INT16 if kind == "string" else INT32, length) + body

    def read_struct(self, fields: list[Message], source: io.BytesIO) -> Message:
        present = [field for field in fields if self.has(field)]
        message = {
            f["name"]: self.default(f) if "tag" in f else self.read(f, f["type"], source)
            for f in present
        }
        tagged = {int(field["tag"]): field for field in present if "tag" in field}
        for _ in range(read_varint(source) if self.flexible else 0):
            field = tagged[read_varint(source)]
            value = io.BytesIO(source.read(read_varint(source)))
            message[field["name"]] = self.read(field, field["type"], value)
        return message

    def read(self, field: Message, kind: str, source: io.BytesIO) -> Any:
        if kind in _NUMBERS:
            letter = ">" + _NUMBERS[kind]
            return struct.unpack(letter, source.read(struct.calcsize(letter)))[0]
        if kind == "uuid":
            return source.read(16)
        if kind[0].isupper():
            nullable = kind == field["type"] and self.has(field, "nullableVersions")
            if nullable and self.read(field, "int8", source) < 0:
                return None
            return self.read_struct(self.members(field), source)
        if self.flexible:
            length = read_varint(source) - 1
        else:
            length = self.read(field, "int16" if kind == "string" else "int32", source)
        if length < 0:
            assert self.has(field, "nullableVersions"), f"{field['name']} may not be null"
            return None
        if kind.startswith("[]"):
            return [self.read(field, kind[2:], source) for _ in range(length)]
        return source.read(length).decode() if kind == "string" else source.read(length)


def encode_request(api: str, version: int, request: Message) -> bytes:
    layout = _Layout(f"{api}Request", version)
    header = struct.pack(">hhi", layout.schema["apiKey"], version, 0) + encode(STRING, "compared")
    tags = varint(0) if layout.flexible else b""
    return header + tags + layout.write_struct(layout.schema["fields"], request)


def decode_response(api: str, version: int, response: bytes) -> Message:
    layout = _Layout(f"{api}Response", version)
    source = io.BytesIO(response[4:])  # After the correlation id.
    if api != "ApiVersions":
        layout.read_struct([], source)  # The header's tags.
    answer = layout.read_struct(layout.schema["fields"], source)
    assert source.read() == b"", f"an answer to {api} {version} is longer than its schema"
    return answer
