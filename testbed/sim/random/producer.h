#pragma once

// A producer that retries each batch until it is acknowledged, and tells the checker when one is.
// Its acks, idempotence, pace and number of requests in flight come from its seed.

#include <deque>

#include "testbed/sim/random/partition_client.h"

namespace highwater::sim {

class Producer final : public PartitionClient {
 public:
  Producer(SimCluster& cluster, PartitionName name, uint64_t seed, Acks acks, bool idempotent);

  void finish() { pace_.cancel(); }  // Makes no more batches.

 private:
  void on_leader_found() override;
  void begin_session();
  void make_batch();
  void send_ready();
  void on_reply(TopicId topic, const kafka::ProduceResponse::Partition& reply);
  TopicId topic_known_to_leader() const;

  Acks acks_;
  bool idempotent_;
  size_t max_in_flight_;
  Duration think_time_;
  kafka::BatchOptions session_;
  std::deque<kafka::Batch> unacknowledged_;
  size_t in_flight_ = 0;  // From the front.
  uint64_t records_made_ = 0;
  Timer pace_;
};

}  // namespace highwater::sim
