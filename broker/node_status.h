#pragma once

// What a node knows, for `highwater status` and the health checks.

#include <string>
#include <vector>

#include "base/ids.h"

namespace highwater {

struct PartitionStatus {
  PartitionName name;
  NodeId leader;
  LeaderEpoch leader_epoch;
  std::vector<NodeId> replicas;
  std::vector<NodeId> isr;
  std::vector<NodeId> elr;
  Offset high_watermark;  // Of this node's replica, if it has one.
  Offset log_end;         // Likewise.
};

struct NodeStatus {
  NodeId id;
  bool ready = false;
  NodeId controller;        // The active one, as far as this node knows.
  Term term;                // Valid if this node is the active controller.
  LogIndex metadata_index;  // Of two nodes' views, the one with the higher index is newer.
  std::vector<NodeId> live_brokers;
  std::vector<PartitionStatus> partitions;
  std::vector<std::string> set_aside;  // Folders in the data directory that wait for an operator.
};

}  // namespace highwater
