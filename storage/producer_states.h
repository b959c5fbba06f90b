#pragma once

// What a log remembers of each idempotent producer, so that a retry is stored once and in order.
// It follows from the batches alone, so every replica has it, whichever of them leads next.

#include <map>
#include <optional>
#include <vector>

#include "proto/kafka/batch.h"
#include "proto/kafka/error_code.h"
#include "storage/words.h"

namespace highwater::storage {

struct OffsetRange {
  Offset base;
  Offset end;

  bool operator==(const OffsetRange&) const = default;
};

class ProducerStates {
 public:
  // A range means that the batch repeats the one at those offsets.
  Outcome<std::optional<OffsetRange>> check(const kafka::BatchHeader& header) const;
  void note(const kafka::BatchHeader& header, WallTime now);

  bool all_below(Offset end) const;
  void forget_from(Offset end);  // Unlike a replay, it cannot bring older batches back to mind.
  std::vector<ProducerId> expire(WallTime now, Millis idle_for);

  void write(Words& words) const;
  static ProducerStates read(WordReader& reader);

 private:
  // As many as a client may have in flight, any of which it may send again.
  static constexpr size_t kBatchesKept = 5;

  struct Stored {
    int32_t first_sequence;
    int32_t last_sequence;
    OffsetRange offsets;
  };

  struct Producer {
    ProducerEpoch epoch;
    WallTime last_seen;  // By our clock: by its timestamps, a producer of old records would expire.
    std::vector<Stored> batches;  // Oldest first, and never none.
  };

  std::map<ProducerId, Producer> producers_;
};

}  // namespace highwater::storage
