#pragma once

// Batches from a leader, split and checked against their CRCs. That needs nothing of a log, so a
// job can do it.

#include <optional>
#include <vector>

#include "proto/kafka/batch.h"

namespace highwater::storage {

struct CheckedBatches {
  explicit CheckedBatches(Chain received);

  Chain bytes;
  std::vector<kafka::BatchHeader> headers;  // Up to the first that is bad.
  std::optional<Error> fault;               // Of that one.
};

}  // namespace highwater::storage
