#include "storage/key_map.h"

#include <algorithm>

namespace highwater::storage {
namespace {

constexpr int64_t kBytesPerBucket = 64;  // About what one short key takes.
constexpr int64_t kMaxBuckets = 1 << 21;

}  // namespace

KeyMap::KeyMap(int64_t most_keys, int64_t budget_bytes)
    : buckets_(static_cast<size_t>(std::clamp<int64_t>(
          std::min(most_keys, budget_bytes / kBytesPerBucket), 1, kMaxBuckets))),
      bytes_left_(budget_bytes - std::ssize(buckets_) * int64_t{sizeof(void*)}) {}

void KeyMap::put(std::string_view key, Offset offset) {
  const size_t bucket = bucket_of(key);
  if (Entry* known = find(bucket, key)) {
    known->latest = offset;
    return;
  }
  const size_t size = sizeof(Entry) + key.size();
  auto* memory = static_cast<char*>(arena_.allocate(size, alignof(Entry)));
  std::ranges::copy(key, memory + sizeof(Entry));
  buckets_[bucket] =
      new (memory) Entry{buckets_[bucket], {memory + sizeof(Entry), key.size()}, offset};
  bytes_left_ -= static_cast<int64_t>(size + alignof(Entry));
}

Offset KeyMap::latest(std::string_view key) const {
  const Entry* known = find(bucket_of(key), key);
  return known != nullptr ? known->latest : kNoOffset;
}

size_t KeyMap::bucket_of(std::string_view key) const {
  return std::hash<std::string_view>()(key) % buckets_.size();
}

KeyMap::Entry* KeyMap::find(size_t bucket, std::string_view key) const {
  Entry* entry = buckets_[bucket];
  while (entry != nullptr && entry->key != key) entry = entry->next;
  return entry;
}

}  // namespace highwater::storage
