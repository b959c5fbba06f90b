#include "broker/api/validation.h"

#include <algorithm>

#include "proto/kafka/compression.h"

namespace highwater {
namespace {

constexpr size_t kMaxBriefBytes = 1 << 20;
constexpr size_t kMaxGrownBytes = 8 << 20;
constexpr size_t kRecordErrorBytes = 128;  // Roughly, with its message.

bool needs_codec(const ProducedBatch& batch) {
  const auto header = kafka::BatchHeader::parse(batch.records.view());
  const CompressionType stored = batch.settings.compression;
  return (header && header->codec != kafka::Codec::none) ||
         (stored != CompressionType::producer && stored != CompressionType::uncompressed);
}

}  // namespace

Work Validation::first_work() const {
  size_t bytes = 0;
  for (const ProducedBatch& batch : batches) {
    if (batch.checked) continue;
    if (needs_codec(batch)) return Work::compute;
    bytes += batch.records.size();
  }
  return bytes <= kMaxBriefBytes ? Work::brief : Work::compute;
}

// Checks as many batches as one job should, so that requests take turns. False if the next batch
// alone needs more than that.
bool Validation::check(Work work) {
  size_t allowance = kafka::kOrdinaryExpansion;
  bool is_first = true;
  for (ProducedBatch& batch : batches) {
    if (batch.checked) continue;
    // A topic may store its records less compressed, and all wait in memory until they are checked.
    if (grown > kMaxGrownBytes) {
      batch.checked = refuse(ErrorCode::request_timed_out, "The request's batches expand too far.");
      continue;
    }
    auto checked = kafka::accept_produced(batch.records, produce_version, batch.settings, now,
                                          work == Work::bulk ? nullptr : &allowance);
    if (!checked && checked.error().code == kafka::kExpandsTooFar) return !is_first;
    const size_t size = batch.records.size();
    grown += checked ? std::max(checked->bytes.size(), size) - size
                     : checked.error().record_errors.size() * kRecordErrorBytes;
    batch.checked = std::move(checked);
    is_first = false;
    if (work == Work::bulk || size > allowance) break;
    allowance -= size;
  }
  return true;
}

void Validation::run(Disk& disk, Work work, std::weak_ptr<char> wanted,
                     Callback<std::vector<ProducedBatch>> done) && {
  auto job = [self = std::move(*this), work, wanted]() mutable {
    const bool ordinary = wanted.expired() || self.check(work);
    return std::pair(std::move(self), ordinary);
  };
  auto then = [&disk, wanted, done = std::move(done)](std::pair<Validation, bool> result) mutable {
    auto& [self, ordinary] = result;
    if (wanted.expired()) return;
    const auto is_checked = [](const ProducedBatch& batch) { return batch.checked.has_value(); };
    if (std::ranges::all_of(self.batches, is_checked)) return done(std::move(self.batches));
    std::move(self).run(disk, ordinary ? Work::compute : Work::bulk, wanted, std::move(done));
  };
  disk.offload(work, std::move(job), std::move(then));
}

}  // namespace highwater
