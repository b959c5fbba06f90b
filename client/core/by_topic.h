#pragma once

// Requests list partitions under their topics.

#include <string>
#include <vector>

namespace highwater::client {

// The topic's list of partitions, for a caller that goes through partitions in order of name.
template <class Topic>
auto& partitions_under(std::vector<Topic>& topics, const std::string& name) {
  if (topics.empty() || topics.back().name != name) topics.emplace_back().name = name;
  return topics.back().partitions;
}

}  // namespace highwater::client
