#pragma once

// What the writers and the reader of one run share.

#include <functional>

#include "client/core/environment.h"
#include "testbed/loadgen/measurements.h"
#include "testbed/loadgen/payload.h"
#include "testbed/loadgen/read_back.h"
#include "testbed/loadgen/workload.h"

namespace highwater::loadgen {

struct LoadContext {
  client::Environment environment;
  BenchWorkload workload;
  std::function<void(const client::Failure&)> give_up;  // Ends the run without figures.
  Payload payload{workload.record_bytes};
  Measurements measurements;
  ReadBack read_back{
      workload.producers, workload.busy_partitions(),
      workload.transaction_records > 0 ? OffsetsHold::markers_too : OffsetsHold::only_records};

  Instant now() const { return environment.clock.now(); }
};

}  // namespace highwater::loadgen
