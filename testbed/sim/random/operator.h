#pragma once

// An administrator who keeps the scenario's topics in existence and, while allowed to, meddles:
// deletes topics and records, and changes min.insync.replicas.

#include "testbed/sim/random/scenario.h"

namespace highwater::sim {

class Operator {
 public:
  Operator(SimCluster& cluster, const Scenario& scenario, uint64_t seed);

  bool topics_exist() const;
  bool meddles = false;

 private:
  void act();
  void meddle(const std::string& topic);

  template <class Request>
  void send(NodeId broker, const Request& request) {
    client_->send(broker, request, 2s, [](const auto&) {});
  }

  SimCluster& cluster_;
  const Scenario& scenario_;
  Random random_;
  std::unique_ptr<SimClient> client_;
  Timer pace_;
};

}  // namespace highwater::sim
