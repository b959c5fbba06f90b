#pragma once

// What one variant of a benchmark writes, and how.

#include <algorithm>
#include <optional>
#include <string>

#include "client/core/settings.h"

namespace highwater::loadgen {

enum class ReaderTiming : uint8_t { during, after };  // The writing.

struct BenchWorkload {
  std::string topic = "bench";
  int partitions = 6;
  int producers = 6;  // Each has its own connection, and writes to one partition.
  size_t record_bytes = 1024;
  bool keyed = false;
  std::optional<int64_t> rate;  // Records a second in all. None: as fast as they are acknowledged.
  int64_t transaction_records = 0;  // Zero: no transactions.
  ReaderTiming reader = ReaderTiming::during;
  Duration warmup = 2s;
  Duration duration = 5s;
  client::ProducerSettings producer;

  int busy_partitions() const { return std::min(partitions, producers); }
};

}  // namespace highwater::loadgen
