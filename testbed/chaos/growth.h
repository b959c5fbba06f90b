#pragma once

// Tells from a series of surveys where producers write, and whether their retries are over.

#include <map>

#include "testbed/cluster/survey.h"

namespace highwater::chaos {

class LogGrowth {
 public:
  // The nodes answered at some moment between these two.
  void note(const std::vector<cluster::PartitionView>& partitions, Instant asked, Instant answered);
  void upset_until(Instant end) { upset_until_ = std::max(upset_until_, end); }

  Instant last_change() const { return last_change_; }
  std::vector<PartitionName> grown_since(Instant since) const;

  // A log that grows after an upset shows that its producer has got its retries through. One that
  // stays still for long is taken to be idle.
  bool has_writes_in_doubt() const;

 private:
  struct Log {
    Offset end{0};
    LeaderEpoch epoch;
    Instant asked;
    Instant grew_after;  // Its last change lies between these two.
    Instant grew_before;
  };

  std::map<PartitionName, Log> logs_;
  Instant upset_until_;
  Instant last_change_;
};

}  // namespace highwater::chaos
