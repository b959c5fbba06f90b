#include "storage/words.h"

#include <bit>
#include <cstring>

#include "proto/kafka/batch.h"

namespace highwater::storage {

static_assert(std::endian::native == std::endian::little, "words are stored little-endian");

std::string bytes_of(const Words& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t)};
}

Words words_of(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(int64_t) != 0) return {};
  Words words(bytes.size() / sizeof(int64_t));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

std::string seal(const Words& words) {
  std::string copy = bytes_of(words);
  copy += bytes_of(Words{kafka::crc32c(copy)});
  return copy + copy;
}

Words unseal(std::string_view bytes) {
  const size_t half = bytes.size() / 2;
  for (const std::string_view copy : {bytes.substr(0, half), bytes.substr(half)}) {
    Words words = words_of(copy);
    if (words.empty()) continue;
    const int64_t checksum = words.back();
    words.pop_back();
    if (checksum == kafka::crc32c(copy.substr(0, copy.size() - sizeof(int64_t)))) return words;
  }
  return {};
}

int64_t WordReader::between(int64_t low, int64_t high) {
  require(more() && words_[next_] >= low && words_[next_] <= high);
  return failed_ ? low : words_[next_++];
}

}  // namespace highwater::storage
