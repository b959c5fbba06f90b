#pragma once

// Requests list partitions under their topics.

#include <string>
#include <vector>

#include "proto/kafka/error_code.h"

namespace highwater::client {

// The topic's list of partitions, for a caller that goes through partitions in order of name.
template <class Topic>
auto& partitions_under(std::vector<Topic>& topics, const std::string& name) {
  if (topics.empty() || topics.back().name != name) topics.emplace_back().name = name;
  return topics.back().partitions;
}

// The code of the first partition that was refused for a reason of its own.
template <class Topic>
ErrorCode first_error(const std::vector<Topic>& topics) {
  ErrorCode found = ErrorCode::none;
  for (const Topic& topic : topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.error == ErrorCode::none) continue;
      found = partition.error;
      if (found != ErrorCode::operation_not_attempted) return found;
    }
  }
  return found;
}

}  // namespace highwater::client
