#pragma once

// The In sync invariant. A producer pipelines far more writes with acks=all than the links between
// the brokers carry within replica.lag.time.max.ms. One fetch takes a small part of that time and
// nothing else is wrong, so the leader must slow the producer down, and keep its ISR.

#include "testbed/sim/scenario.h"

namespace highwater::sim {

// For a cluster that has no other load and no fault. It runs until every write has its answer.
void flood(SimCluster& cluster, const Scenario& scenario, Random& random);

}  // namespace highwater::sim
