#include "base/setting_foreign.h"

namespace highwater {

// clang-format off
std::span<const std::string_view> foreign_broker_settings() {
  static constexpr std::string_view kNames[] = {
    "background.threads", "broker.rack", "connection.failed.authentication.delay.ms",
    "connections.max.reauth.ms", "controlled.shutdown.enable",
    "controller.quorum.append.linger.ms", "controller.quorum.auto.join.enable",
    "controller.quorum.bootstrap.servers", "controller.quorum.election.backoff.max.ms",
    "controller.quorum.fetch.timeout.ms", "controller.quorum.request.timeout.ms",
    "controller.quorum.retry.backoff.ms", "controller.socket.timeout.ms", "delegation.token.",
    "delete.records.purgatory.purge.interval.requests", "early.start.listeners", "fetch.max.bytes",
    "fetch.purgatory.purge.interval.requests", "follower.replication.throttled.rate",
    "group.consumer.", "group.coordinator.", "group.share.", "group.streams.",
    "initial.broker.registration.timeout.ms", "inter.broker.listener.name",
    "inter.broker.protocol.version", "kafka.metrics.", "leader.imbalance.per.broker.percentage",
    "leader.replication.throttled.rate", "listener.name.",
    "log.cleaner.io.",
    "log.cleaner.threads", "log.dir.failure.timeout.ms", "log.flush.offset.checkpoint.interval.ms",
    "log.flush.scheduler.interval.ms", "log.flush.start.offset.checkpoint.interval.ms",
    "log.initial.task.delay.ms", "log.message.downconversion.enable", "log.message.format.version",
    "max.connection.creation.rate", "max.connections.per.ip",
    "max.connections.per.ip.overrides", "max.incremental.fetch.session.cache.slots",
    "max.request.partition.size.limit", "metadata.log.dir",
    "metadata.log.max.record.bytes.between.snapshots", "metadata.log.max.snapshot.interval.ms",
    "metadata.log.segment.bytes", "metadata.log.segment.ms", "metadata.max.idle.interval.ms",
    "metadata.max.retention.bytes", "metadata.max.retention.ms", "metric.reporters", "metrics.",
    "num.io.threads", "num.network.threads", "num.recovery.threads.per.data.dir",
    "num.replica.alter.log.dirs.threads", "num.replica.fetchers", "offsets.load.buffer.size",
    "offsets.topic.compression.codec", "producer.id.expiration.check.interval.ms",
    "producer.purgatory.purge.interval.requests", "queued.max.requests",
    "quota.window.", "remote.log.", "replica.alter.log.dirs.io.max.bytes.per.second",
    "replica.fetch.backoff.ms", "replica.fetch.min.bytes", "replica.selector.class",
    "replica.socket.receive.buffer.bytes", "replica.socket.timeout.ms", "replication.quota.",
    "request.timeout.ms", "sasl.", "share.coordinator.", "socket.connection.setup.",
    "socket.listen.backlog.size", "socket.receive.buffer.bytes", "socket.send.buffer.bytes", "ssl.",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms",
    "transaction.partition.verification.enable",
    "transaction.remove.expired.transaction.cleanup.interval.ms",
    "transaction.state.log.load.buffer.size", "zookeeper.",
  };
  return kNames;
}

std::span<const std::string_view> foreign_client_settings() {
  static constexpr std::string_view kNames[] = {
    "acks", "auto.commit.interval.ms", "auto.offset.reset", "batch.size", "bootstrap.servers",
    "buffer.memory", "client.id", "delivery.timeout.ms", "enable.auto.commit", "enable.idempotence",
    "fetch.max.wait.ms", "fetch.min.bytes", "group.id", "group.instance.id",
    "heartbeat.interval.ms", "isolation.level", "key.deserializer", "key.serializer", "linger.ms",
    "max.block.ms", "max.in.flight.requests.per.connection", "max.partition.fetch.bytes",
    "max.poll.interval.ms", "max.poll.records", "max.request.size", "partition.assignment.strategy",
    "retries", "retry.backoff.ms", "session.timeout.ms", "transaction.timeout.ms",
    "transactional.id", "value.deserializer", "value.serializer",
  };
  return kNames;
}
// clang-format on

}  // namespace highwater
