"""What the tests of secure local clusters share."""

import base64
import importlib.metadata
import json
from pathlib import Path

# Its first word stays as it is, however the rest is escaped, so a search for that finds any copy.
PASSWORD = r"""Zq7xK9w"a:s\s,w=o'r d;${env:X}é #"""
USER = f"alice:{PASSWORD}"

# kcat, with what the variables of `up` and `chaos` say.
KCAT = """kcat -b "$KAFKA_BOOTSTRAP_SERVERS" -X "security.protocol=$KAFKA_SECURITY_PROTOCOL" \
  ${KAFKA_SSL_CA_LOCATION:+-X "ssl.ca.location=$KAFKA_SSL_CA_LOCATION"} \
  ${KAFKA_SASL_USERNAME:+-X "sasl.mechanism=$KAFKA_SASL_MECHANISM" \
    -X "sasl.username=$KAFKA_SASL_USERNAME" -X "sasl.password=$KAFKA_SASL_PASSWORD"}"""


def preload_new_librdkafka(mechanism: str) -> list[str]:
    """Words for `env`. SCRAM refuses Debian 12's library, and so gets confluent-kafka's."""
    files = importlib.metadata.files("confluent-kafka") or []
    [library] = (file.locate() for file in files if file.match("librdkafka*.so*"))
    return [f"LD_PRELOAD={library}"] if "SCRAM" in mechanism else []


def has_secret(content: str | bytes) -> bool:
    data = content.encode() if isinstance(content, str) else content
    marker = PASSWORD[:7].encode()
    forms = (marker, marker.hex().encode(), base64.b64encode(marker[:6]), b"PRIVATE KEY")
    return any(form in data for form in forms)


def files_with_secrets(directory: Path) -> dict[str, str]:
    """Each with its permissions."""
    return {
        str(path.relative_to(directory)): f"{path.stat().st_mode & 0o777:o}"
        for path in directory.rglob("*")
        if path.is_file() and has_secret(path.read_bytes())
    }


def files_meant_for_secrets(directory: Path) -> dict[str, str]:
    """Those of a cluster with SASL_SSL."""
    nodes = json.loads((directory / "cluster.json").read_text())["nodes"]
    names = ["cluster.json", "layout.properties", "client.properties"]
    names += ["security/brokers.pem", "security/password"]
    names += [f"node-{node['id']}/node.properties" for node in nodes if node["kafka"]]
    return dict.fromkeys(names, "600")
