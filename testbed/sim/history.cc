#include "testbed/sim/history.h"

namespace highwater::sim {
namespace {

using Evidence = History::Evidence;

std::string testimony(const History::Witness& witness) {
  constexpr std::string_view kVerbs[] = {"had below its high watermark", "served to a consumer",
                                         "acknowledged"};
  return fmt::format("broker {} {}", witness.broker, kVerbs[static_cast<int>(witness.evidence)]);
}

std::unexpected<Breach> breach(std::string invariant, std::string what) {
  return std::unexpected(Breach{std::move(invariant), std::move(what)});
}

}  // namespace

Result<void, Breach> History::add(const kafka::BatchHeader& batch, const Witness& witness) {
  // The last batch that starts below this one's end is the only one that it could overlap.
  auto known = batches_.lower_bound(batch.end_offset());
  if (known != batches_.begin() && (--known)->second.end > batch.base_offset) {
    auto& [base, entry] = *known;
    if (base == batch.base_offset && entry.crc == batch.crc) {
      if (witness.evidence > entry.witness.evidence) {
        entry.witness = {witness.evidence, witness.broker, entry.witness.epoch};
      }
      return {};
    }
    constexpr const char* kInvariants[] = {"Match", "Stable read", "Durable"};
    return breach(
        kInvariants[static_cast<int>(std::max(witness.evidence, entry.witness.evidence))],
        fmt::format("{} one record at offset {}, and later {} another", testimony(entry.witness),
                    std::max(base, batch.base_offset), testimony(witness)));
  }
  batches_[batch.base_offset] = {batch.end_offset(), batch.crc, witness};
  records_ += batch.record_count;

  if (!batch.producer_id.valid() || producers_expire) return {};
  const auto [first, fresh] = sequences_.try_emplace(
      {batch.producer_id, batch.producer_epoch, batch.base_sequence}, batch.base_offset);
  if (fresh) return {};
  return breach("Once", fmt::format("sequence {} of producer {} is committed at offsets {} and {}",
                                    batch.base_sequence, batch.producer_id, first->second,
                                    batch.base_offset));
}

Result<void, Breach> History::check_held(const StoredLog& log, LeaderEpoch epoch) const {
  auto held = log.batches.begin();
  for (auto known = batches_.lower_bound(deleted_below_); known != batches_.end(); ++known) {
    const auto& [base, entry] = *known;
    while (held != log.batches.end() && held->base_offset < base) ++held;
    const bool there =
        held != log.batches.end() && held->base_offset == base && held->crc == entry.crc;
    if (there || entry.witness.epoch > epoch) continue;
    return breach(
        entry.witness.evidence == Evidence::acknowledged ? "Durable" : "Complete",
        fmt::format("lacks the record at offset {}, which {}: its log {}", base,
                    testimony(entry.witness),
                    base < log.end() ? "has another there" : fmt::format("ends at {}", log.end())));
  }
  return {};
}

Result<void, Breach> History::check_sequences(const StoredLog& log) {
  std::map<ProducerId, const kafka::BatchHeader*> latest;
  for (const kafka::BatchHeader& batch : log.batches) {
    if (!batch.producer_id.valid()) continue;
    const kafka::BatchHeader* last = std::exchange(latest[batch.producer_id], &batch);
    if (!last) continue;
    const int32_t next = last->last_sequence() == INT32_MAX ? 0 : last->last_sequence() + 1;
    if (batch.producer_epoch == last->producer_epoch
            ? batch.base_sequence == next
            : batch.producer_epoch > last->producer_epoch && batch.base_sequence == 0) {
      continue;
    }
    return breach(
        "Once", fmt::format("holds sequence {} (epoch {}) of producer {} at offset {}, right after "
                            "its sequence {} (epoch {})",
                            batch.base_sequence, batch.producer_epoch, batch.producer_id,
                            batch.base_offset, last->last_sequence(), last->producer_epoch));
  }
  return {};
}

}  // namespace highwater::sim
