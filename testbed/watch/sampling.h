#pragma once

// One look at a running local cluster.

#include "testbed/cluster/local_cluster.h"
#include "testbed/faults/orders.h"
#include "testbed/page/recording.h"

namespace highwater::watch {

// Blocks while it asks each node in turn.
page::Sample take_sample(const cluster::LocalCluster& cluster, const std::vector<Order>& faults);

}  // namespace highwater::watch
