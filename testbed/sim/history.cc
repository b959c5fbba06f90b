#include "testbed/sim/history.h"

#include "proto/kafka/marker.h"

namespace highwater::sim {
namespace {

bool same_batch(const kafka::BatchHeader& one, const kafka::BatchHeader& other) {
  return one.base_offset == other.base_offset && one.crc == other.crc;
}

}  // namespace

std::string PartitionHistory::Observation::describe() const {
  constexpr std::string_view kVerbs[] = {"had below its high watermark", "served to a consumer",
                                         "acknowledged"};
  return fmt::format("{} {}", broker.valid() ? fmt::format("broker {}", broker) : "a leader",
                     kVerbs[static_cast<int>(evidence)]);
}

void PartitionHistory::Observation::strengthen(const Observation& later) {
  if (later.evidence > evidence) *this = {later.evidence, later.broker, epoch};
}

CheckResult PartitionHistory::add(const StoredBatch& batch, const Observation& observation) {
  // The last batch that starts below this one's end is the only one that it could be.
  auto known = entries_.lower_bound(batch.end_offset());
  if (known != entries_.begin() && (--known)->second.header.end_offset() > batch.base_offset) {
    Entry& entry = known->second;
    if (same_batch(entry.header, batch)) {
      entry.observation.strengthen(observation);
      return {};
    }
    if (may_be_remains(batch)) {
      const auto remains = remains_in(batch);
      if (remains) return {};
      return breach(remains.error().invariant, "broker {} {}", observation.broker,
                    remains.error().what);
    }
    constexpr const char* kBroken[] = {"Match", "Stable read", "Durable"};
    return breach(
        kBroken[static_cast<int>(std::max(observation.evidence, entry.observation.evidence))],
        "{} one record at offset {}, and later {} another", entry.observation.describe(),
        std::max(known->first, batch.base_offset), observation.describe());
  }

  auto records = kafka::read_records({batch, Bytes(std::string(batch.bytes))});
  if (!records)
    return breach("Stable read", "{} a batch that cannot be read", observation.describe());
  Entry& added = entries_[batch.base_offset] = {batch, std::move(*records), observation};
  if (batch.control) {
    const auto marker = kafka::read_marker({batch, Bytes(nullptr, batch.bytes)});
    added.fate = marker && marker->commit ? Fate::visible : Fate::aborted;
  } else {
    records_ += batch.record_count;
  }
  for (auto next = entries_.find(end_); next != entries_.end() && next->first == end_; ++next) {
    end_ = next->second.header.end_offset();
    next->second.bytes_below = bytes_;
    bytes_ += static_cast<int64_t>(next->second.header.size);
    TRY(take_in_order(next->second));
  }
  for (const Claim& claim : std::exchange(early_claims_, {})) TRY(add(claim));
  return {};
}

CheckResult PartitionHistory::take_in_order(Entry& entry) {
  const kafka::BatchHeader& header = entry.header;
  if (header.control) {
    for (Entry* ended : std::exchange(producers_[header.producer_id].open, {})) {
      ended->marker = header.base_offset;
      decide(*ended, entry.fate);
    }
    return follow_sequence(header);
  }
  if (header.producer_id.valid()) TRY(follow_sequence(header));
  if (on_logged) on_logged(entry);
  if (header.transactional) {
    producers_[header.producer_id].open.push_back(&entry);
  } else {
    decide(entry, Fate::visible);
  }
  return {};
}

CheckResult PartitionHistory::follow_sequence(const kafka::BatchHeader& batch) {
  Producer& producer = producers_[batch.producer_id];
  const ProducerEpoch epoch = std::exchange(producer.epoch, batch.producer_epoch);
  if (batch.producer_epoch != epoch) producer.last_sequence.reset();
  if (batch.base_sequence < 0) return {};  // A coordinator wrote it.
  const auto last = std::exchange(producer.last_sequence, batch.last_sequence());
  if (!epoch.valid() || producers_expire) return {};

  const int32_t next = !last || *last == INT32_MAX ? 0 : *last + 1;
  if (batch.producer_epoch >= epoch && batch.base_sequence == next) return {};
  for (const auto& [offset, earlier] : entries_) {
    if (offset >= batch.base_offset || earlier.header.crc != batch.crc) continue;
    return breach(
        "Once",
        "producer {} was not sure of its sequence {} and sent it again. It is in the log at "
        "offset {} (leader epoch {}), and again at offset {} (leader epoch {})",
        batch.producer_id, batch.base_sequence, offset, earlier.header.leader_epoch,
        batch.base_offset, batch.leader_epoch);
  }
  return breach("Once",
                "sequence {} (epoch {}) of producer {} is in the log at offset {}, where its "
                "sequence {} (epoch {}) was due",
                batch.base_sequence, batch.producer_epoch, batch.producer_id, batch.base_offset,
                next, std::max(epoch, batch.producer_epoch));
}

void PartitionHistory::decide(Entry& entry, Fate fate) {
  entry.fate = fate;
  for (const kafka::Record& record : entry.records) {
    if (record.key && fate == Fate::visible)
      versions_[record.key->view()][record.offset] = record.value.has_value();
  }
  if (on_decided) on_decided(entry);
}

const PartitionHistory::Entry* PartitionHistory::entry_holding(Offset offset) const {
  const auto next = entries_.upper_bound(offset);
  if (next == entries_.begin()) return nullptr;
  const Entry& entry = std::prev(next)->second;
  return offset < entry.header.end_offset() ? &entry : nullptr;
}

int64_t PartitionHistory::bytes_below(Offset offset) const {
  return offset < end_ ? entry_holding(offset)->bytes_below : bytes_;
}

const PartitionHistory::Entry* PartitionHistory::oldest_open() const {
  const Entry* oldest = nullptr;
  for (const auto& [id, producer] : producers_) {
    if (producer.open.empty()) continue;
    const Entry* first = producer.open.front();
    if (!oldest || first->header.base_offset < oldest->header.base_offset) oldest = first;
  }
  return oldest;
}

CheckResult PartitionHistory::check_held(const StoredLog& log, LeaderEpoch epoch) {
  auto held = log.batches.begin();
  for (auto known = entries_.lower_bound(deleted_below_); known != entries_.end(); ++known) {
    const auto& [base, entry] = *known;
    while (held != log.batches.end() && held->end_offset() <= base) ++held;
    const bool covered = held != log.batches.end() && held->base_offset <= base;
    if (entry.observation.epoch > epoch || (covered && same_batch(*held, entry.header))) continue;
    if (covered && may_be_remains(*held)) {
      TRY(remains_in(*held));
      continue;
    }
    return breach(entry.observation.evidence == Evidence::acknowledged ? "Durable" : "Complete",
                  "lacks the record at offset {}, which {}: its log {}", base,
                  entry.observation.describe(),
                  covered            ? "has another there"
                  : base < log.start ? fmt::format("starts at {}", log.start)
                                     : fmt::format("ends at {}", log.end()));
  }
  return {};
}

}  // namespace highwater::sim
