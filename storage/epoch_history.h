#pragma once

// Where each leader epoch's batches begin in a log. Two logs that have the same epoch at an offset
// are the same up to there, which is how a follower finds where it diverged.

#include <vector>

#include "base/ids.h"
#include "storage/words.h"

namespace highwater::storage {

class EpochHistory {
 public:
  LeaderEpoch last() const { return entries_.empty() ? kNoEpoch : entries_.back().epoch; }
  LeaderEpoch at(Offset offset) const;
  EpochEnd end_of(LeaderEpoch epoch, Offset log_end) const;

  void note(LeaderEpoch epoch, Offset base);  // Of each batch, in order.
  void cut(Offset end);
  void trim(Offset origin);  // Bounds what is kept about deleted segments.

  void write(Words& words) const;
  static EpochHistory read(WordReader& reader);
  bool operator==(const EpochHistory&) const = default;

 private:
  struct Entry {
    LeaderEpoch epoch;
    Offset start;

    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> entries_;  // Both epochs and starts rise.
};

}  // namespace highwater::storage
