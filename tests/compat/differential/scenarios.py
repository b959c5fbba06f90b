"""All the scenarios, and how often each runs for one seed."""

from collections.abc import Callable, Mapping

from . import (
    absent_features,
    cluster,
    consumer_groups,
    groups,
    records,
    security,
    settings,
    topics,
    transactions,
)
from .pair import Pair

SCENARIOS = {
    cluster.discovery: 2,
    security.without_sasl: 1,
    topics.creation: 4,
    topics.automatic_creation: 2,
    topics.growth_and_deletion: 4,
    topics.placement: 2,
    settings.topic_settings: 5,
    settings.broker_settings: 8,
    records.records: 6,
    records.large_batches: 1,
    records.sloppy_batches: 3,
    records.idempotence: 3,
    transactions.transactions: 6,
    transactions.timeout: 2,
    transactions.stale_instance: 1,
    transactions.forced_abort: 2,
    groups.classic_group: 4,
    consumer_groups.consumer_group: 3,
    consumer_groups.lone_member: 2,
    consumer_groups.pattern: 1,
    consumer_groups.other_protocol: 4,
    consumer_groups.share_group: 1,
    absent_features.tokens: 1,
    absent_features.describe_quotas: 1,
    absent_features.alter_quotas: 2,
    absent_features.describe_credentials: 1,
    absent_features.alter_credentials: 1,
}
SASL_SCENARIOS = {
    security.handshake: 1,
    security.plain: 1,
    security.scram: 1,
    absent_features.once_admitted: 1,
}


def run_all(pair: Pair, scenarios: Mapping[Callable[[Pair], None], int], seed: int) -> None:
    pair.seed(seed)
    for scenario, times in scenarios.items():
        for _ in range(times):
            pair.run(scenario)
