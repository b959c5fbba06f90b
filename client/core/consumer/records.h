#pragma once

// The records of one poll. They are views into the bytes that were fetched, which live as long as
// the ConsumerRecords, or any copy of it, does.

#include <vector>

#include "base/bytes.h"
#include "base/ids.h"
#include "proto/kafka/record_view.h"

namespace highwater::client {

struct IncomingHeader {
  std::string_view key;
  std::optional<std::string_view> value;

  bool operator==(const IncomingHeader&) const = default;
};

struct ConsumerRecord {
  std::string_view topic;
  PartitionIndex partition;
  LeaderEpoch leader_epoch;  // In which it was written.
  Offset offset;
  WallTime timestamp;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::string_view encoded;  // The whole record, as it lies in its batch.

  PartitionName partition_name() const { return {std::string(topic), partition}; }

  std::vector<IncomingHeader> headers() const {
    std::vector<IncomingHeader> found;
    std::string_view rest = encoded;
    kafka::RecordView view;
    kafka::take_record(rest, view, [&](std::string_view name, kafka::NullableView content) {
      found.push_back({name, content});
    });
    return found;
  }
};

// Each partition's records are in the order of their offsets.
class ConsumerRecords {
 public:
  auto begin() const { return records_.begin(); }
  auto end() const { return records_.end(); }
  size_t size() const { return records_.size(); }
  bool empty() const { return records_.empty(); }
  const ConsumerRecord& operator[](size_t place) const { return records_[place]; }

 private:
  friend class Chunk;

  std::vector<ConsumerRecord> records_;
  std::vector<Bytes> buffers_;
};

}  // namespace highwater::client
