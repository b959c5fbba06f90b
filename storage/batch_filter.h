#pragma once

// What one compaction keeps of each batch. Every batch that it is shown lies below the last stable
// offset. It learns the keys of the new ones first, and then filters all of them in order.

#include <optional>

#include "proto/kafka/batch.h"
#include "storage/key_map.h"

namespace highwater::storage {

class BatchFilter {
 public:
  // A batch, with what the log knows of it.
  struct Input {
    kafka::Batch batch;
    Bytes records;            // Expanded. None if it was aborted, so that they supersede nothing.
    bool remembered = false;  // Its producer's state depends on it.
  };

  // Tombstones and markers go below `purge_below`.
  BatchFilter(int64_t most_keys, int64_t budget_bytes, Offset purge_below)
      : keys_(most_keys, budget_bytes), purge_below_(purge_below) {}

  Result<> learn(const Input& input);
  bool full() const { return keys_.full(); }

  Result<std::optional<kafka::Batch>> filter(const Input& input);  // None: nothing is left of it.
  int64_t purged() const { return purged_; }
  Offset first_unpurged() const { return first_unpurged_; }  // Of those that had to stay for now.

 private:
  bool purge(Offset offset);

  KeyMap keys_;
  Offset purge_below_;
  int64_t purged_ = 0;
  Offset first_unpurged_{INT64_MAX};
};

}  // namespace highwater::storage
