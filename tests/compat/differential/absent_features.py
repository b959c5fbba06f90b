"""Delegation tokens, client quotas and stored SCRAM credentials, of which Highwater has none."""

from .pair import Pair
from .schemas import Message
from .security import PASSWORD, USER, choose

_USERS = [{"PrincipalType": "User", "PrincipalName": "bob"}]
_TOKEN_REQUESTS: dict[str, Message] = {
    "CreateDelegationToken": {"Renewers": _USERS, "MaxLifetimeMs": -1},
    "RenewDelegationToken": {"Hmac": b"hmac", "RenewPeriodMs": 1000},
    "ExpireDelegationToken": {"Hmac": b"hmac", "ExpiryTimePeriodMs": -1},
    "DescribeDelegationToken": {"Owners": _USERS},
}


def _ask_in_every_version(pair: Pair, api: str, request: Message, case: str = "valid") -> None:
    for version in pair.served[api]:
        pair.call_it(case)
        pair.ask(api, request | {"version": version})


def tokens(pair: Pair) -> None:
    for api, request in _TOKEN_REQUESTS.items():
        _ask_in_every_version(pair, api, request)


def describe_quotas(pair: Pair) -> None:
    cases: dict[str, list[Message]] = {
        "all": [],
        "one user": [{"EntityType": "user", "MatchType": 0, "Match": "bob"}],
        "the default": [{"EntityType": "client-id", "MatchType": 1, "Match": None}],
        "unknown type": [{"EntityType": "planet", "MatchType": 2, "Match": None}],
    }
    for case, components in cases.items():
        _ask_in_every_version(pair, "DescribeClientQuotas", {"Components": components}, case)


def alter_quotas(pair: Pair) -> None:
    key = pair.draw("quota", ["producer_byte_rate", "unknown_rate"])
    entry = {
        "Entity": [{"EntityType": "user", "EntityName": "bob"}],
        "Ops": [{"Key": key, "Value": 1024.0}],
    }
    pair.ask("AlterClientQuotas", {"Entries": [entry], "ValidateOnly": True})


def describe_credentials(pair: Pair) -> None:
    cases = {"none": [], "one": [USER], "unknown": [USER, "bob"], "twice": [USER, USER]}
    pair.ask("DescribeUserScramCredentials", {"Users": None})
    for case, names in cases.items():
        pair.call_it(case)
        pair.ask("DescribeUserScramCredentials", {"Users": [{"Name": name} for name in names]})


def alter_credentials(pair: Pair) -> None:
    """Kafka refuses these too, so that it keeps the same users."""
    deletions = [{"Name": "bob", "Mechanism": mechanism} for mechanism in (1, 2)]
    weak = {"Name": "carol", "Mechanism": 1, "Iterations": 1, "Salt": b"s", "SaltedPassword": b"p"}
    pair.ask("AlterUserScramCredentials", {"Deletions": deletions, "Upsertions": [weak]})


def once_admitted(pair: Pair) -> None:
    choose(pair, "PLAIN")
    pair.ask("SaslAuthenticate", {"AuthBytes": f"\0{USER}\0{PASSWORD}".encode()})
    tokens(pair)
    describe_credentials(pair)
