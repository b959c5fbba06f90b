#include "storage/scrubber.h"

#include <algorithm>

namespace highwater::storage {
namespace {

constexpr int64_t kScrubChunkBytes = 256 << 10;
constexpr int64_t kLeastChargeBytes = 16 << 10;  // A read costs something however small it is.
constexpr int64_t kRestBytes = 256 << 20;        // A rest lasts as long as reading this much.

}  // namespace

void Scrubber::start() {
  if (bytes_per_second_ <= 0) return;
  current_ = {};
  left_ = {};
  step_after(kRestBytes);
}

void Scrubber::stop() {
  timer_.cancel();
  lifetime_.renew();
}

void Scrubber::step() {
  for (auto entry = logs_.lower_bound(current_); entry != logs_.end(); ++entry) {
    const auto& [id, log] = *entry;
    if (id != current_) left_ = {Offset(0), log->end()};
    current_ = id;
    if (log->busy() || log->damaged()) continue;
    const Span span = log->whole_stretches(left_.base, kScrubChunkBytes);
    if (span.range.length > 0 && span.base < left_.end) return read(span);
  }
  start();
}

void Scrubber::read(const Span& span) {
  left_.base = span.end;
  world_.disk.read(span.range, lifetime_.guard([this, span](const Result<Bytes>& bytes) {
    // A failure only makes the log look for itself, so a read that a cut overtook does no harm.
    if (const auto entry = logs_.find(current_); entry != logs_.end()) {
      std::ignore = entry->second->check(span, bytes);
    }
    step_after(std::max(static_cast<int64_t>(span.range.length), kLeastChargeBytes));
  }));
}

void Scrubber::step_after(int64_t bytes) {
  timer_.start(std::max<Duration>(Duration(1s) * bytes / bytes_per_second_, 1ms),
               [this] { step(); });
}

}  // namespace highwater::storage
