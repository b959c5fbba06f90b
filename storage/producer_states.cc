#include "storage/producer_states.h"

#include <algorithm>

namespace highwater::storage {

Outcome<std::optional<OffsetRange>> ProducerStates::check(const kafka::BatchHeader& header) const {
  if (!header.producer_id.valid()) return std::nullopt;
  const auto found = producers_.find(header.producer_id);
  if (found == producers_.end()) return std::nullopt;  // It may have expired, at any sequence.
  const Producer& producer = found->second;

  if (header.producer_epoch < producer.epoch) {
    return refuse(ErrorCode::invalid_producer_epoch, "producer {} is at epoch {}, not {}",
                  header.producer_id, producer.epoch, header.producer_epoch);
  }
  int32_t expected = 0;
  if (header.producer_epoch == producer.epoch) {
    for (const Stored& batch : producer.batches) {
      if (batch.first_sequence == header.base_sequence &&
          batch.last_sequence == header.last_sequence()) {
        return batch.offsets;
      }
    }
    const int32_t last = producer.batches.back().last_sequence;
    expected = last == INT32_MAX ? 0 : last + 1;
  }
  if (header.base_sequence == expected) return std::nullopt;
  return refuse(ErrorCode::out_of_order_sequence_number, "producer {} sent sequence {}, not {}",
                header.producer_id, header.base_sequence, expected);
}

void ProducerStates::note(const kafka::BatchHeader& header, WallTime now) {
  if (!header.producer_id.valid()) return;
  Producer& producer = producers_[header.producer_id];
  if (producer.epoch != header.producer_epoch) producer.batches.clear();
  if (producer.batches.size() == kBatchesKept) producer.batches.erase(producer.batches.begin());
  producer.epoch = header.producer_epoch;
  producer.last_seen = now;
  producer.batches.push_back(
      {header.base_sequence, header.last_sequence(), {header.base_offset, header.end_offset()}});
}

bool ProducerStates::all_below(Offset end) const {
  return std::ranges::all_of(producers_, [&](const auto& entry) {
    return entry.second.batches.back().offsets.end <= end;
  });
}

void ProducerStates::forget_from(Offset end) {
  for (auto& [id, producer] : producers_) {
    std::erase_if(producer.batches, [&](const Stored& batch) { return batch.offsets.end > end; });
  }
  std::erase_if(producers_, [](const auto& entry) { return entry.second.batches.empty(); });
}

std::vector<ProducerId> ProducerStates::expire(WallTime now, Millis idle_for) {
  std::vector<ProducerId> expired;
  for (const auto& [id, producer] : producers_) {
    if (producer.last_seen <= now - idle_for) expired.push_back(id);
  }
  for (const ProducerId id : expired) producers_.erase(id);
  return expired;
}

void ProducerStates::write(Words& words) const {
  put(words, std::ssize(producers_));
  for (const auto& [id, producer] : producers_) {
    put(words, id, producer.epoch.value, producer.last_seen, std::ssize(producer.batches));
    for (const Stored& batch : producer.batches) {
      put(words, batch.first_sequence, batch.last_sequence, batch.offsets.base, batch.offsets.end);
    }
  }
}

ProducerStates ProducerStates::read(WordReader& reader) {
  const auto sequence = [&] { return static_cast<int32_t>(reader.between(INT32_MIN, INT32_MAX)); };
  ProducerStates states;
  for (int64_t left = reader.count(); left > 0; --left) {
    const auto id = reader.number<ProducerId>();
    Producer producer;
    producer.epoch = ProducerEpoch(static_cast<int16_t>(reader.between(INT16_MIN, INT16_MAX)));
    producer.last_seen = reader.time();
    producer.batches.resize(static_cast<size_t>(reader.between(1, kBatchesKept)));
    for (Stored& batch : producer.batches) {
      batch = {sequence(), sequence(), {reader.number<Offset>(), reader.number<Offset>()}};
    }
    states.producers_[id] = std::move(producer);
  }
  return states;
}

}  // namespace highwater::storage
