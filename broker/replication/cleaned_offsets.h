#pragma once

// How far each follower says that it has compacted, in one leader epoch. A tombstone that goes
// before some replica has used it would leave the deleted record alive there for good. So every
// replica counts, in the ISR or not, and one that has not spoken counts as 0.
//
// A follower that lost its log says so in the very fetch that asks for the first old record. So
// nothing that it copies can lose its tombstone before the follower has compacted past both.

#include <algorithm>
#include <map>

#include "base/ids.h"

namespace highwater {

class CleanedOffsets {
 public:
  void on_fetch(NodeId follower, BrokerEpoch life, Offset cleaned) {
    if (Report& report = reports_[follower]; life >= report.life) report = {life, cleaned};
  }

  Offset lowest(const auto& replicas, NodeId leader, Offset leaders_own) const {
    for (const NodeId replica : replicas) {
      if (replica != leader && !reports_.contains(replica)) return Offset(0);
    }
    Offset lowest = leaders_own;
    // A replica that is being added may be copying before its leader has heard of the move.
    for (const auto& [follower, report] : reports_) lowest = std::min(lowest, report.cleaned);
    return lowest;
  }

 private:
  struct Report {
    BrokerEpoch life;
    Offset cleaned;
  };

  std::map<NodeId, Report> reports_;
};

}  // namespace highwater
