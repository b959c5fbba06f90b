#pragma once

// A batch of no records and no producer, which stands where compaction removed batches of one
// leader epoch. So a compacted log still has no gaps, and a gap always means damage.

#include "proto/kafka/batch.h"

namespace highwater::kafka {

struct Filler {
  Offset base;
  Offset end;
  LeaderEpoch epoch;
  // It may stand for transaction markers: no replica holds transactional records below its end.
  bool ends_transactions = false;

  static std::optional<Filler> of(const BatchHeader& header) {
    if (header.record_count != 0 || header.producer_id.valid()) return std::nullopt;
    return Filler{header.base_offset, header.end_offset(), header.leader_epoch,
                  header.delete_horizon};
  }

  // Grows over the filler that follows it, if one batch can say what both do.
  bool absorb(const Filler& next) {
    if (next.epoch != epoch || next.ends_transactions != ends_transactions ||
        next.end - base > INT32_MAX) {
      return false;
    }
    end = next.end;
    return true;
  }

  Batch build() const {
    return Batch::assemble({.base_offset = base,
                            .leader_epoch = epoch,
                            .delete_horizon = ends_transactions,
                            .last_offset_delta = static_cast<int32_t>(end - base - 1),
                            .base_timestamp = kNoTimestamp,
                            .max_timestamp = kNoTimestamp},
                           {});
  }
};

}  // namespace highwater::kafka
