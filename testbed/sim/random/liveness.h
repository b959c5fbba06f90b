#pragma once

// The Live invariant: work resumes once a majority of controllers is up, each partition can elect,
// and its minimum number of replicas can reach that leader. Some nodes are left with whatever
// faults they have, and one of those is healed only when these conditions need it.

#include "testbed/sim/cluster.h"

namespace highwater::sim {

// Reports to the checker if some partition acknowledges no write in time.
void demand_progress(SimCluster& cluster, Random& random);

}  // namespace highwater::sim
