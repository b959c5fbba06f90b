#include "broker/replication/tail_cache.h"

#include <algorithm>

namespace highwater {
namespace {

constexpr size_t kMaxCachedBytes = 32 << 20;
constexpr size_t kEntryBytes = 128;  // Roughly, with its buffer's bookkeeping.

size_t memory_of(const Bytes& batch) { return kEntryBytes + batch.buffer_size(); }

}  // namespace

TailCache::~TailCache() {
  while (!entries_.empty()) drop_first();
}

void TailCache::add(const kafka::Batch& batch) {
  entries_.push_back(
      {batch.header.base_offset, batch.header.end_offset(), batch.bytes.for_keeping()});
  cached_bytes_ += memory_of(entries_.back().bytes);
  while (cached_bytes_ > kMaxCachedBytes && !entries_.empty()) drop_first();
}

void TailCache::drop_below(Offset offset) {
  while (!entries_.empty() && entries_.front().base < offset) drop_first();
}

// What commits now stays for the consumers that wait for it, unless followers may need the room.
void TailCache::on_committed(Offset from, Offset to) {
  drop_below(cached_bytes_ < kMaxCachedBytes / 8 ? from : to);
}

void TailCache::drop_first() {
  cached_bytes_ -= memory_of(entries_.front().bytes);
  entries_.pop_front();
}

Chain TailCache::read(Offset from, size_t max_bytes) const {
  auto entry = std::ranges::lower_bound(entries_, from, {}, &Entry::base);
  if (entry == entries_.end() || entry->base != from) return {};
  Chain batches(entry->bytes);
  for (++entry; entry != entries_.end(); ++entry) {
    if (batches.size() + entry->bytes.size() > max_bytes) break;
    batches.append(entry->bytes);
  }
  return batches;
}

Chain TailCache::read_all(Offset from, Offset to, size_t max_bytes) const {
  Chain batches;
  for (auto entry = std::ranges::lower_bound(entries_, from, {}, &Entry::base); from < to;
       ++entry) {
    if (entry == entries_.end() || entry->base != from || entry->end > to ||
        batches.size() + entry->bytes.size() > max_bytes)
      return {};
    batches.append(entry->bytes);
    from = entry->end;
  }
  return batches;
}

}  // namespace highwater
