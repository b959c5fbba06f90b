#pragma once

// The control batch that ends a transaction in one partition.

#include "proto/kafka/batch.h"

namespace highwater::kafka {

struct Marker {
  ProducerId producer_id;
  ProducerEpoch producer_epoch;
  bool commit = false;
  int32_t coordinator_epoch = -1;

  bool operator==(const Marker&) const = default;
};

Batch build_marker(const Marker& marker, WallTime now);  // It lacks only the leader's stamp.
Result<Marker> read_marker(const Batch& batch);

}  // namespace highwater::kafka
