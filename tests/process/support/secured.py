"""Certificates, a node with a listener of each kind, and SASL by hand."""

import base64
import hashlib
import hmac
import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import free_ports, run
from single_node import SingleNode
from wire import BYTES, INT16, STRING, Api, Connection, Error

USER, PASSWORD = "alice", "hunter2, with = and spaces"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
LISTENERS = {"SSL": "SSL", "MUTUAL": "SSL", "SASL_PLAINTEXT": "SASL_PLAINTEXT", "BOTH": "SASL_SSL"}

HANDSHAKE_V0, HANDSHAKE = (
    Api(17, version, {"mechanism": STRING}, {"error": INT16, "mechanisms": [STRING]})
    for version in (0, 1)
)
AUTHENTICATE = Api(36, 0, {"token": BYTES}, {"error": INT16, "message": STRING, "token": BYTES})


class Authority:
    def __init__(self, directory: Path) -> None:
        directory.mkdir()
        self._directory = directory
        self.certificate = self._make("authority")

    def issue(self, name: str, hosts: str = "IP:127.0.0.1") -> Path:
        """A file with a key and its certificate."""
        signer = ["-CA", self.certificate, "-CAkey", self.certificate.with_suffix(".key")]
        extensions = [f"subjectAltName={hosts}", "basicConstraints=CA:FALSE"]
        made = self._make(name, *signer, *(w for each in extensions for w in ("-addext", each)))
        both = made.with_suffix(".pem")
        both.write_text(made.with_suffix(".key").read_text() + made.read_text())
        return both

    def _make(self, name: str, *options: object) -> Path:
        path = self._directory / f"{name}.crt"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", path.with_suffix(".key"), "-out", path]
        subject = f"/CN={name} of {self._directory.name}"
        run("openssl", "req", "-x509", *key, "-subj", subject, *files, *options)
        return path


class SecuredNode(SingleNode):
    """It has each of LISTENERS besides its plain one. MUTUAL requires a client's certificate."""

    def __init__(self, data: Path, authority: Authority, settings: Mapping[str, object]) -> None:
        self.authority = authority
        plain, peers, *ports = (f"127.0.0.1:{port}" for port in free_ports(len(LISTENERS) + 2))
        self.addresses = {"PLAINTEXT": plain, **dict(zip(LISTENERS, ports, strict=True))}
        listeners = {**self.addresses, "PEER": peers}
        jaas = f'LoginModule required user_{USER}="{PASSWORD}";'
        own = {
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "controller.quorum.voters": f"1@{peers}",
            "listener.security.protocol.map": "MUTUAL:SSL,BOTH:SASL_SSL",
            "ssl.keystore.location": authority.issue("broker"),
            "ssl.truststore.location": authority.certificate,
            "listener.name.mutual.ssl.client.auth": "required",
            "default.replication.factor": 1,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": jaas
                for listener in ("sasl_plaintext", "both")
                for mechanism in MECHANISMS
            },
        }
        super().__init__(data, {**own, **settings})
        self.address = plain

    def connect(self, listener: str, identity: Path | None = None) -> Connection:
        """Has finished TLS, if the listener has that."""
        connection = Connection(self.addresses[listener])
        if LISTENERS[listener] != "SASL_PLAINTEXT":
            connection.socket = self.tls(identity).wrap_socket(
                connection.socket, server_hostname="127.0.0.1"
            )
        return connection

    def tls(self, identity: Path | None = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.authority.certificate)
        if identity:
            context.load_cert_chain(identity)
        return context

    def client_settings(self, listener: str, mechanism: str = "PLAIN") -> dict[str, object]:
        """Under librdkafka's names."""
        return {
            "bootstrap.servers": self.addresses[listener],
            "security.protocol": LISTENERS[listener],
            "ssl.ca.location": self.authority.certificate,
            "sasl.mechanism": mechanism,
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }


class Scram:
    """A client's messages for SCRAM-SHA-256."""

    def __init__(self, user: str = USER, password: str = PASSWORD) -> None:
        self._password = password.encode()
        self._bare = f"n={user},r={os.urandom(12).hex()}".encode()
        self.first = b"n,," + self._bare
        self.expected = b""

    def final(self, challenge: bytes, before_nonces: bytes = b"") -> bytes:
        fields = dict(field.split(b"=", 1) for field in challenge.split(b","))
        salt = base64.b64decode(fields[b"s"])
        salted = hashlib.pbkdf2_hmac("sha256", self._password, salt, int(fields[b"i"]))
        key = hmac.digest(salted, b"Client Key", "sha256")
        unproved = b"c=biws,r=" + before_nonces + fields[b"r"]
        transcript = b",".join([self._bare, challenge, unproved])
        signature = hmac.digest(hashlib.sha256(key).digest(), transcript, "sha256")
        server_key = hmac.digest(salted, b"Server Key", "sha256")
        self.expected = b"v=" + base64.b64encode(hmac.digest(server_key, transcript, "sha256"))
        proof = bytes(one ^ other for one, other in zip(key, signature, strict=True))
        return unproved + b",p=" + base64.b64encode(proof)


def choose(connection: Connection, mechanism: str, api: Api = HANDSHAKE) -> None:
    assert connection.call(api, {"mechanism": mechanism}).error == Error.NONE


def log_in(
    connection: Connection, mechanism: str, user: str = USER, password: str = PASSWORD
) -> Any:
    """The last answer."""
    choose(connection, mechanism)
    if mechanism == "PLAIN":
        return connection.call(AUTHENTICATE, {"token": f"\0{user}\0{password}"})
    scram = Scram(user, password)
    challenge = connection.call(AUTHENTICATE, {"token": scram.first})
    assert challenge.error == Error.NONE
    return connection.call(AUTHENTICATE, {"token": scram.final(challenge.token)})
