#pragma once

// How far one consumer, or one group, has been given records. Each must be the committed one at its
// offset, and none that matters may be passed over.

#include "client/core/consumer/consumer_core.h"
#include "testbed/sim/checker.h"

namespace highwater::sim {

class Reading {
 public:
  Reading(Checker& checker, kafka::IsolationLevel isolation)
      : checker_(checker), isolation_(isolation) {}

  kafka::IsolationLevel isolation() const { return isolation_; }
  void take(const client::Answer<client::Polled>& polled);
  void start_over() { next_.clear(); }
  bool reached_the_end(const PartitionName& partition);

  bool may_repeat = true;  // As a group does, between a member's last commit and its crash.

 private:
  Verdict take(const PartitionName& partition, const client::ConsumerRecord& record);

  Checker& checker_;
  kafka::IsolationLevel isolation_;
  std::map<PartitionName, Offset> next_;
};

}  // namespace highwater::sim
