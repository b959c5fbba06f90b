#pragma once

// What each fuzz target defines, and what they share. tests/fuzz/run builds and runs them.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"

namespace highwater::fuzz {

void check(std::string_view input);  // Aborts if a property does not hold.
std::vector<std::string> seeds();

// Takes choices off the front of an input. Once that is used up, every choice is 0.
struct Choices {
  std::string_view rest;

  std::string_view bytes(size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }

  uint64_t number(size_t width) {
    uint64_t value = 0;
    for (const char byte : bytes(width)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  int below(int bound) { return static_cast<int>(number(1) % bound); }
};

inline bool is_one_line(std::string_view message) {
  return !message.empty() && message.find_first_of("\r\n") == std::string_view::npos;
}

}  // namespace highwater::fuzz
