#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace highwater {

// A host name or IP address, and a TCP port.
struct Address {
  std::string host;
  uint16_t port = 0;

  static Result<Address> parse(std::string_view text);  // "host:9092" or "[::1]:9092".
  std::string to_string() const;
  bool is_loopback() const;  // By its text: of names, only localhost is.
  auto operator<=>(const Address&) const = default;
};

}  // namespace highwater
