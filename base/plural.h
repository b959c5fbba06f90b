#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string>
#include <string_view>

namespace highwater {

// "1 member" or "2 members", for a noun whose plural adds an s.
std::string count_of(std::integral auto count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace highwater
