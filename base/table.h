#pragma once

// Aligned columns of text, for people.

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

namespace highwater {

using Table = std::vector<std::vector<std::string>>;  // At least one row, all of one length.

std::string table_text(const Table& table);

inline std::string number_cell(int64_t number) { return number < 0 ? "-" : std::to_string(number); }

std::string list_cell(const auto& items) {
  return items.empty() ? "-" : fmt::format("{}", fmt::join(items, ","));
}

}  // namespace highwater
