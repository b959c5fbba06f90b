#pragma once

// Puts each record into a batch of its partition, and keeps all batches within buffer.memory.

#include "client/core/cluster.h"
#include "client/core/producer/partition_queue.h"

namespace highwater::client {

class Accumulator {
 public:
  enum class Step {
    joined,  // A batch that was already waiting, so nothing else has changed.
    began_or_filled_batch,
    needs_metadata,
    needs_room,
  };

  Accumulator(Cluster& cluster, const ProducerSettings& settings)
      : cluster_(cluster), settings_(settings) {}

  // Takes the reply only with the record. Fails if the record could never be taken.
  Answer<Step> append(const OutgoingRecord& record, Reply<Receipt>& reply);
  void release(PendingBatch& batch);

  // Zero until they are known. Fails if the topic cannot exist.
  Answer<int32_t> partition_count(std::string_view topic);
  Failure why_no_partition(const OutgoingRecord& record) const;
  void forget_if_missing(std::string_view topic);  // So that nobody asks for it for ever.

  std::map<PartitionName, PartitionQueue>& queues() { return queues_; }
  size_t memory() const { return memory_; }
  uint64_t batches_begun() const { return batches_begun_; }
  bool holds_batch_up_to(uint64_t serial) const;

 private:
  struct Topic {
    std::string name;
    const TopicMetadata* metadata = nullptr;
    std::vector<PartitionQueue*> queues;  // By index, and null until used.
    PartitionIndex sticky;                // Where records without a key go for now.
    size_t sticky_bytes = 0;
  };

  Topic& topic_named(std::string_view name);
  PartitionQueue& queue_of(Topic& topic, PartitionIndex index);
  PartitionIndex sticky_partition(Topic& topic, size_t bytes);
  Answer<size_t> capacity_for(size_t record_bytes) const;
  PendingBatch::Buffer take_spare(size_t capacity);

  Cluster& cluster_;
  const ProducerSettings& settings_;
  std::map<std::string, Topic, std::less<>> topics_;
  Topic* latest_ = nullptr;  // Spares most records the lookup.
  std::map<PartitionName, PartitionQueue> queues_;
  size_t memory_ = 0;
  // The allocator keeps freed memory for the thread that asked for it. Batches begin on several
  // threads, so without reuse a full buffer could be resident once for each.
  std::vector<PendingBatch::Buffer> spares_;  // Each of batch.size.
  uint64_t batches_begun_ = 0;
};

}  // namespace highwater::client
