#pragma once

// A consumer that follows one partition, now and then rereads it or asks where it ends, and shows
// the checker all that it is told.

#include "testbed/sim/random/partition_client.h"

namespace highwater::sim {

class Consumer final : public PartitionClient {
 public:
  Consumer(SimCluster& cluster, PartitionName name, uint64_t seed);

  void read_to_the_end();  // From the start, with no more rereading.
  bool has_read(PartitionId id, Offset end) const { return id == reading_ && position_ >= end; }

 private:
  void on_leader_found() override { next_request(); }
  void next_request();
  void list_offset(WallTime which);
  void fetch();
  bool consume(const Bytes& records);

  Duration think_time_;
  int32_t max_bytes_;
  bool rereads_ = true;
  PartitionId reading_;
  Offset position_;  // None until it has asked where the log starts.
  Timer pace_;
};

}  // namespace highwater::sim
