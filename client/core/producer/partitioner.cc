#include "client/core/producer/partitioner.h"

#include <cstring>

namespace highwater::client {

// Austin Appleby's MurmurHash2, with Kafka's seed. Words are little-endian.
uint32_t murmur2(std::string_view bytes) {
  constexpr uint32_t kSeed = 0x9747b28c;
  constexpr uint32_t kMix = 0x5bd1e995;

  uint32_t hash = kSeed ^ static_cast<uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data(), 4);
    word *= kMix;
    hash = (hash * kMix) ^ ((word ^ (word >> 24)) * kMix);
  }
  if (!bytes.empty()) {
    uint32_t rest = 0;
    std::memcpy(&rest, bytes.data(), bytes.size());
    hash = (hash ^ rest) * kMix;
  }
  hash = (hash ^ (hash >> 13)) * kMix;
  return hash ^ (hash >> 15);
}

PartitionIndex partition_of_key(std::string_view key, size_t partitions) {
  const uint32_t positive = murmur2(key) & 0x7fffffff;
  return PartitionIndex(static_cast<int32_t>(positive % static_cast<uint32_t>(partitions)));
}

}  // namespace highwater::client
