#include "testbed/loadgen/load_consumer.h"

namespace highwater::loadgen {
namespace {

// A reader that took less in each round trip than the writers send would fall behind them.
constexpr int32_t kPartitionFetchBytes = 4 << 20;

client::ConsumerSettings settings_of_reader(const BenchWorkload& workload) {
  return {.connection = workload.producer.connection,
          .auto_commit = false,
          .offset_reset = client::OffsetReset::earliest,
          .isolation = workload.transaction_records > 0 ? kafka::IsolationLevel::read_committed
                                                        : kafka::IsolationLevel::read_uncommitted,
          .max_partition_fetch_bytes = kPartitionFetchBytes,
          .create_topics = false};
}

}  // namespace

LoadConsumer::LoadConsumer(LoadContext& context)
    : context_(context),
      consumer_(context.environment, settings_of_reader(context.workload),
                {.on_pollable = [this] { poll(); }}),
      next_(context.workload.busy_partitions(), Offset(0)) {
  client::Partitions partitions;
  for (int index = 0; index < context.workload.busy_partitions(); ++index) {
    partitions.insert({context.workload.topic, PartitionIndex(index)});
  }
  CHECK(consumer_.assign(partitions).has_value());
  poll();
}

void LoadConsumer::await_sentinel(std::string name, Task seen) {
  sentinel_ = std::move(name);
  with_sentinel_.clear();
  on_sentinel_ = std::move(seen);
}

void LoadConsumer::pause() { std::ignore = consumer_.pause(consumer_.assignment(), true); }

void LoadConsumer::resume() { std::ignore = consumer_.pause(consumer_.assignment(), false); }

void LoadConsumer::poll() {
  const bool transactional = context_.workload.transaction_records > 0;
  while (true) {
    if (transactional) note_positions(true);
    const auto polled = consumer_.poll();
    if (!polled && polled.error().retriable()) continue;
    if (!polled) return context_.give_up(polled.error());
    if (polled->idle()) return;

    for (const client::Truncation& truncation : polled->truncations) {
      const Offset from = std::max(truncation.divergence, Offset(0));
      context_.read_back.on_truncated(truncation.partition.index, from);
      next_[truncation.partition.index.value] = from;
    }
    last_read_ = context_.now();
    for (const client::ConsumerRecord& record : polled->records) {
      if (!transactional) note_offset(record.partition, record.offset, record.offset.next());
      take(record);
    }
    if (transactional) note_positions(false);
    if (on_sentinel_ && with_sentinel_.size() == next_.size())
      std::exchange(on_sentinel_, nullptr)();
  }
}

void LoadConsumer::note_offset(PartitionIndex partition, Offset offset, Offset next) {
  const Offset expected = std::exchange(next_[partition.value], next);
  if (offset > expected) context_.read_back.on_skipped(partition, offset - expected);
  if (offset < expected)
    context_.read_back.on_truncated(partition, offset);  // It has started over.
}

// Markers and aborted records leave gaps too. Those are passed within a poll, whereas retention
// moves a position between two.
void LoadConsumer::note_positions(bool between_polls) {
  for (const auto& [partition, position] : consumer_.positions()) {
    if (between_polls && position.offset > next_[partition.index.value]) {
      note_offset(partition.index, position.offset, position.offset);
    }
    next_[partition.index.value] = position.offset;
  }
}

void LoadConsumer::take(const client::ConsumerRecord& record) {
  if (record.value == "") {
    if (record.key == sentinel_) with_sentinel_.insert(record.partition);
  } else if (const auto stamp = context_.payload.read(record.value.value_or(""))) {
    if (context_.workload.reader == ReaderTiming::during) {
      context_.measurements.on_read(stamp->due, last_read_);
    }
    context_.read_back.on_read(record.partition, record.offset, stamp->producer, stamp->serial);
  } else {
    context_.read_back.on_damaged();
  }
}

}  // namespace highwater::loadgen
