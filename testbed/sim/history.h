#pragma once

// All that is known to be committed in one partition, and how each batch of it became known. It
// only grows, and whatever contradicts it breaks an invariant.

#include <map>
#include <string>

#include "testbed/sim/stored_log.h"

namespace highwater::sim {

struct Breach {
  std::string invariant;
  std::string what;
};

class History {
 public:
  // From the weakest evidence to the strongest.
  enum class Evidence { high_watermark, read, acknowledged };

  struct Witness {
    Evidence evidence;
    NodeId broker;
    LeaderEpoch epoch;  // The batch was committed in this one or an earlier one.
  };

  Result<void, Breach> add(const kafka::BatchHeader& batch, const Witness& witness);

  // Fails unless the log holds each batch that was committed by that epoch and is not deleted.
  Result<void, Breach> check_held(const StoredLog& log, LeaderEpoch epoch) const;

  // Fails unless each producer's sequences run on without a gap or a repeat.
  static Result<void, Breach> check_sequences(const StoredLog& log);

  void note_deleted_below(Offset offset) { deleted_below_ = std::max(deleted_below_, offset); }
  int64_t records() const { return records_; }
  Offset end() const { return batches_.empty() ? Offset(0) : batches_.rbegin()->second.end; }

  bool producers_expire = false;  // Then a retry may rightly be stored twice.

 private:
  struct Entry {
    Offset end;
    uint32_t crc;
    Witness witness;
  };

  std::map<Offset, Entry> batches_;
  std::map<std::tuple<ProducerId, ProducerEpoch, int32_t>, Offset> sequences_;
  Offset deleted_below_{0};
  int64_t records_ = 0;
};

}  // namespace highwater::sim
