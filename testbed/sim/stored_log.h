#pragma once

// A replica's log as it lies on a simulated disk, read without asking the broker, or even needing
// it to be alive.

#include <vector>

#include "proto/kafka/batch.h"
#include "testbed/sim/world/disk.h"

namespace highwater::sim {

struct StoredLog {
  Offset start{0};
  std::vector<kafka::BatchHeader> batches;  // Up to the first that is torn or out of place.

  Offset end() const { return batches.empty() ? start : batches.back().end_offset(); }

  // Empty if the disk holds nothing of that topic id.
  static StoredLog read(SimDisk& disk, TopicId topic, const PartitionName& name);
};

}  // namespace highwater::sim
