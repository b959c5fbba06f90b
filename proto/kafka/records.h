#pragma once

// The records inside a batch.

#include <optional>
#include <span>
#include <vector>

#include "proto/kafka/batch.h"

namespace highwater::kafka {

struct RecordHeader {
  Bytes key;
  std::optional<Bytes> value;

  bool operator==(const RecordHeader&) const = default;
};

struct Record {
  Offset offset;
  WallTime timestamp;
  std::optional<Bytes> key;
  std::optional<Bytes> value;
  std::vector<RecordHeader> headers;
};

struct BatchOptions {
  Codec codec = Codec::none;
  ProducerId producer_id;
  ProducerEpoch producer_epoch;
  int32_t base_sequence = -1;
  bool transactional = false;
};

// A batch of at least one record as a producer sends it, with offsets from 0 whatever they say.
Batch build_batch(std::span<const Record> records, const BatchOptions& options = {});

Result<std::vector<Record>> read_records(const Batch& batch, size_t max_expanded_bytes = 128 << 20);

}  // namespace highwater::kafka
