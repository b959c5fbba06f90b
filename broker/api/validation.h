#pragma once

// Checks the batches of a Produce request outside the node's lock. Small plain ones take less time
// than a thread switch. A compressed one may expand to any size, so a worker first tries it with an
// ordinary allowance, and only what needs more queues for the one thread that takes those.

#include <vector>

#include "base/world/disk.h"
#include "proto/kafka/validate.h"

namespace highwater {

struct ProducedBatch {
  Bytes records;
  TopicSettings settings;
  std::optional<kafka::BatchResult<kafka::Batch>> checked;  // One that is set beforehand stays.
};

struct Validation {
  Work first_work() const;

  // It gives up if `wanted` expires, since a request may hold thousands of decompression bombs.
  void run(Disk& disk, Work work, std::weak_ptr<char> wanted,
           Callback<std::vector<ProducedBatch>> done) &&;

  std::vector<ProducedBatch> batches;
  int16_t produce_version = 0;
  WallTime now;
  size_t grown = 0;  // By recompressing, and by naming invalid records.

 private:
  bool check(Work work);
};

}  // namespace highwater
