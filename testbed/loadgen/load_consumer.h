#pragma once

// The consumer of a run. It checks each record's bytes, and times its arrival if it follows the
// writers.

#include <set>
#include <vector>

#include "client/core/consumer/consumer_core.h"
#include "testbed/loadgen/load_context.h"

namespace highwater::loadgen {

class LoadConsumer {
 public:
  explicit LoadConsumer(LoadContext& context);

  // Calls `seen` once it has read, in each busy partition, a record whose key is this name and
  // whose value is empty.
  void await_sentinel(std::string name, Task seen);

  void pause();  // It sends no more fetches.
  void resume();

  Instant last_read() const { return last_read_; }

 private:
  void poll();
  void note_offset(PartitionIndex partition, Offset offset, Offset next);
  void note_positions(bool between_polls);
  void take(const client::ConsumerRecord& record);

  LoadContext& context_;
  client::ConsumerCore consumer_;
  std::vector<Offset> next_;  // For each partition.
  Instant last_read_;

  std::string sentinel_;
  std::set<PartitionIndex> with_sentinel_;
  Task on_sentinel_;
};

}  // namespace highwater::loadgen
