#pragma once

// Puts the tap and the audit through a random run. Requests meet faults, and in the end the audit
// must raise no alarm about what the checker has found sound. It must raise one if a leader with a
// wrong clock has deleted an acknowledged record early.

#include "testbed/sim/cluster.h"

namespace highwater::sim {

class Auditor {
 public:
  Auditor(SimCluster& cluster, uint64_t seed) : cluster_(cluster), random_(seed) {}

  void meddle_until(Instant end);
  void check();

 private:
  void demand_alarm(const audit::Report& report, PartitionId id);

  SimCluster& cluster_;
  Random random_;
};

}  // namespace highwater::sim
