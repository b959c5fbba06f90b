#pragma once

// The two ways in which Kafka writes an integer: big-endian, and seven bits to a byte.

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace highwater::kafka {

static_assert(std::endian::native == std::endian::little);

template <std::integral T>
T load_big_endian(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return std::byteswap(value);
}

template <std::integral T>
void store_big_endian(char* to, T value) {
  value = std::byteswap(value);
  std::memcpy(to, &value, sizeof value);
}

template <std::integral T>
void append_big_endian(std::string& out, T value) {
  value = std::byteswap(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

// Takes a varint off the front. False if it is cut short, or has more bytes than T can need.
template <std::unsigned_integral T>
[[gnu::always_inline]] inline bool take_varint(std::string_view& bytes, T& value) {
  value = 0;
  for (size_t shift = 0; shift < 8 * sizeof(T) && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= static_cast<T>(byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Signed varints keep the sign in the lowest bit, so that small negative numbers stay short.
inline void append_signed_varint(std::string& out, int64_t value) {
  append_varint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

template <std::signed_integral T>
[[gnu::always_inline]] inline bool take_signed_varint(std::string_view& bytes, T& value) {
  std::make_unsigned_t<T> folded = 0;
  if (!take_varint(bytes, folded)) return false;
  value = static_cast<T>(folded >> 1) ^ -static_cast<T>(folded & 1);
  return true;
}

}  // namespace highwater::kafka
