#pragma once

// What faults do to a local cluster's processes and files. Each returns once it is so.

#include "testbed/cluster/supervisor.h"
#include "testbed/cluster/survey.h"

namespace highwater::control {

using Nodes = std::vector<NodeId>;

void kill_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes);
void stop_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes);
void pause_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes);
void resume_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes);
Result<> cut_power(const cluster::LocalCluster& cluster, const Nodes& nodes);
Result<> wipe_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes);

// Flips a bit in the middle of the largest segment: of this partition, if one is named.
Result<> corrupt_nodes(const cluster::LocalCluster& cluster, const Nodes& nodes,
                       const PartitionName& partition);

// Waits a while for them to be ready, which they cannot be while most controllers are away.
Result<> start_nodes(cluster::Supervisor& supervisor, const Nodes& nodes, Duration patience);

// Each node in turn, and the next only when every replica is back in its ISR.
Result<> restart_in_turn(cluster::Supervisor& supervisor);

}  // namespace highwater::control
