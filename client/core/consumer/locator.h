#pragma once

// Gives each cursor a position that its leader's log bears out: the group's committed offset or an
// end of the log, checked again after every election.

#include "client/core/consumer/cursors.h"

namespace highwater::client {

class Locator {
 public:
  Locator(ConsumerContext& context, Cursors& cursors) : context_(context), cursors_(cursors) {}

  void send_requests();

 private:
  void start_from_commits(const Partitions& partitions);
  void start_without_commit(const PartitionName& partition, Cursor& cursor);
  void reset(NodeId leader, const PartitionTimes& ends);
  void check(NodeId leader, const std::map<PartitionName, LeaderEpoch>& epochs);

  // Marks the cursors as waiting, and returns the callback for their answers.
  template <class Asked, class Use>
  auto await(const Asked& asked, Use use);

  ConsumerContext& context_;
  Cursors& cursors_;
};

}  // namespace highwater::client
