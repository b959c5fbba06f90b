#pragma once

namespace highwater {

// A pointer to the value that a map holds for the key, or null.
auto* lookup(auto& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace highwater
