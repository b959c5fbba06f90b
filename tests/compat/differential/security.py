"""SASL, and the requests about ACLs on a cluster without an authorizer."""

from secured import Scram

from .pair import OTHER_BROKER, Pair
from .schemas import Message
from .side import Side, succeeded

USER, PASSWORD = "alice", "secret"

_RULE = {"Operation": 3, "PermissionType": 3}
_ACL = _RULE | {"ResourceType": 2, "ResourceName": "t", "Principal": "User:a", "Host": "*"}
_FILTER = _RULE | {
    "ResourceTypeFilter": 2,
    "ResourceNameFilter": "t",
    "PrincipalFilter": None,
    "HostFilter": None,
}


def without_sasl(pair: Pair) -> None:
    requests: dict[str, tuple[Message, dict[str, Message]]] = {
        "SaslHandshake": ({"Mechanism": "PLAIN"}, {"unknown mechanism": {"Mechanism": "NONE"}}),
        "SaslAuthenticate": ({"AuthBytes": b"\0a\0b"}, {"no bytes": {"AuthBytes": b""}}),
        "DescribeAcls": (_FILTER, {"any resource": {"ResourceTypeFilter": 1}}),
        "CreateAcls": ({"Creations": [_ACL]}, {"two": {"Creations": [_ACL, _ACL]}}),
        "DeleteAcls": ({"Filters": [_FILTER]}, {"two": {"Filters": [_FILTER, _FILTER]}}),
    }
    for api, (usual, cases) in requests.items():
        for _ in range(3):
            pair.ask(api, pair.vary(api, usual, cases), OTHER_BROKER)


def choose(pair: Pair, mechanism: str, version: int = 1) -> None:
    """On new connections."""
    for side in pair.sides:
        side.close()
    pair.ask("SaslHandshake", {"Mechanism": mechanism, "version": version})


def _try_a_request(pair: Pair) -> None:
    """Only a client that has been admitted gets an answer."""
    pair.ask("DescribeAcls", _FILTER)


def handshake(pair: Pair) -> None:
    for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "plain", "GSSAPI", ""):
        pair.call_it(f"mechanism {mechanism!r}")
        choose(pair, mechanism, pair.version("SaslHandshake"))
    out_of_turn: dict[str, Message] = {
        "SaslHandshake": {"Mechanism": "PLAIN"},
        "ApiVersions": {"version": 0},
        "DescribeAcls": _FILTER,
    }
    for api, request in out_of_turn.items():
        choose(pair, "PLAIN")
        pair.call_it("after the handshake")
        pair.ask(api, request)
    for api, request in (("SaslAuthenticate", {"AuthBytes": b"\0a\0b"}), ("DescribeAcls", _FILTER)):
        for side in pair.sides:
            side.close()
        pair.call_it("before the handshake")
        pair.ask(api, request)


def plain(pair: Pair) -> None:
    tokens = {
        "valid": f"\0{USER}\0{PASSWORD}",
        "as itself": f"{USER}\0{USER}\0{PASSWORD}",
        "as another": f"bob\0{USER}\0{PASSWORD}",
        "wrong password": f"\0{USER}\0wrong",
        "no password": f"\0{USER}\0",
        "unknown user": f"\0bob\0{PASSWORD}",
        "no user": f"\0\0{PASSWORD}",
        "two fields": f"{USER}\0{PASSWORD}",
        "four fields": f"\0{USER}\0{PASSWORD}\0",
        "no bytes": "",
    }
    for case, token in tokens.items():
        choose(pair, "PLAIN")
        pair.call_it(case)
        admitted = succeeded(pair.ask("SaslAuthenticate", {"AuthBytes": token.encode()}))
        _try_a_request(pair)
        if admitted:
            pair.call_it("once admitted")
            pair.ask("SaslAuthenticate", {"AuthBytes": token.encode()})


def _scram_exchange(pair: Pair, case: str, user: str, password: str, header: bytes) -> None:
    client = Scram(user, password)

    def final(side: Side) -> bytes:
        prefixes = {"another nonce": b"x", "repeated nonce": client.first.split(b"r=")[-1]}
        return client.final(side.last_answer["AuthBytes"], prefixes.get(case, b""))

    choose(pair, "SCRAM-SHA-256")
    for token in (client.first.replace(b"n,,", header), final):
        pair.call_it(case)
        if not succeeded(pair.ask("SaslAuthenticate", {"AuthBytes": token})):
            break
    _try_a_request(pair)


def scram(pair: Pair) -> None:
    cases = {
        "valid": (USER, PASSWORD, b"n,,"),
        "wrong password": (USER, "wrong", b"n,,"),
        "unknown user": ("bob", PASSWORD, b"n,,"),
        "another nonce": (USER, PASSWORD, b"n,,"),
        "repeated nonce": (USER, PASSWORD, b"n,,"),
        "as another": (USER, PASSWORD, b"n,a=bob,"),
        "channel binding": (USER, PASSWORD, b"p=tls-unique,,"),
        "no header": (USER, PASSWORD, b""),
    }
    for case, exchange in cases.items():
        _scram_exchange(pair, case, *exchange)
