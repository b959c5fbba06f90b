#pragma once

// Watches a cluster to see where its clients are at work, and when they have come to rest.

#include <set>

#include "testbed/chaos/growth.h"
#include "testbed/chaos/plan.h"

namespace highwater::chaos {

class TrafficWatch {
 public:
  explicit TrafficWatch(const cluster::LocalCluster& cluster) : cluster_(cluster) {}

  void look();
  void look_at_groups();  // It waits for coordinators, which wait for their followers.
  bool has_records() const { return !growth_.grown_since(Instant::min()).empty(); }
  bool has_groups() const { return !groups_.empty(); }
  bool groups_are_stable() const;
  Instant last_change() const { return std::max(growth_.last_change(), last_commit_); }
  LogGrowth& growth() { return growth_; }

  // The partitions that grew lately or, if none did, all that hold records.
  Traffic traffic(const std::set<std::string>& judged_topics) const;

 private:
  const cluster::LocalCluster& cluster_;
  cluster::Survey survey_;
  LogGrowth growth_;
  std::set<std::string> groups_;
  std::map<std::string, std::map<PartitionName, Offset>> committed_;
  Instant last_commit_;
};

}  // namespace highwater::chaos
