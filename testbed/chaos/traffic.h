#pragma once

// Watches a cluster to see where its clients are at work, and when they have come to rest.

#include <set>

#include "testbed/chaos/plan.h"
#include "testbed/cluster/survey.h"

namespace highwater::chaos {

class TrafficWatch {
 public:
  explicit TrafficWatch(const cluster::LocalCluster& cluster) : cluster_(cluster) {}

  void look();
  void look_at_groups();  // It waits for coordinators, which wait for their followers.
  bool has_records() const;
  bool has_groups() const { return !groups_.empty(); }
  bool groups_are_stable() const;
  Instant last_change() const { return last_change_; }  // Of a log's end or a committed offset.

  // Whether each partition that grew shortly before that time has grown again since.
  bool has_resumed(Instant since) const;

  // The partitions that grew lately or, if none did, all that hold records.
  Traffic traffic(const std::set<std::string>& judged_topics) const;

 private:
  struct Growth {
    Offset end{0};
    Instant last;
  };

  const cluster::LocalCluster& cluster_;
  cluster::Survey survey_;
  std::map<PartitionName, Growth> logs_;
  std::set<std::string> groups_;
  std::map<std::string, std::map<PartitionName, Offset>> committed_;
  Instant last_change_;
};

}  // namespace highwater::chaos
