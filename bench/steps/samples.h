#pragma once

#include "proto/kafka/records.h"

namespace highwater::steps {

inline WallTime present() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

// As an idempotent producer sends it.
inline kafka::Batch sample_batch(int64_t records, size_t value_bytes, int64_t producer = 1) {
  const kafka::Record record{.timestamp = present(), .value = Bytes(std::string(value_bytes, 'v'))};
  return kafka::build_batch(std::vector(records, record), {.producer_id = ProducerId(producer),
                                                           .producer_epoch = ProducerEpoch(0),
                                                           .base_sequence = 0});
}

}  // namespace highwater::steps
