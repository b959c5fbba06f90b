#pragma once

// What the simulated producers and consumers share: a host of their own, and a belief about who
// leads their partition, learnt from whichever broker they asked and so often out of date.

#include "testbed/sim/random/scenario.h"
#include "testbed/sim/requests.h"

namespace highwater::sim {

class PartitionClient {
 public:
  PartitionClient(SimCluster& cluster, PartitionName name, uint64_t seed);
  virtual ~PartitionClient() = default;

  const PartitionName& name() const { return name_; }

 protected:
  virtual void on_leader_found() = 0;

  // Abandons all requests in flight, pauses, and asks around for the leader.
  void start_over();

  SimCluster& cluster_;
  PartitionName name_;
  Random random_;
  std::unique_ptr<SimClient> client_;
  Duration request_timeout_;
  PartitionId id_;
  NodeId leader_;  // None while it looks for one.
  LeaderEpoch epoch_;
  Lifetime attempt_;  // Guards replies, and ends at `start_over`.

 private:
  void ask_for_leader();

  Duration backoff_;
  Timer pause_;
};

}  // namespace highwater::sim
