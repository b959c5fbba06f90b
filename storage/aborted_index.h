#pragma once

// The transactions whose abort markers are in one segment. A marker follows its records, so an
// entry outlives them, and goes when its segment is deleted or compacted.

#include <vector>

#include "storage/words.h"

namespace highwater::storage {

struct AbortedTransaction {
  ProducerId producer_id;
  Offset first_offset;
  Offset marker_offset;

  bool operator==(const AbortedTransaction&) const = default;
};

class AbortedIndex {
 public:
  struct Entry {
    AbortedTransaction transaction;
    Offset decided_below;  // No transaction that ends later began below this.
  };

  void add(const Entry& entry) { entries_.push_back(entry); }
  void cut(Offset end);

  // Adds those that overlap the range. False if no later segment can have any.
  bool collect(Offset from, Offset to, std::vector<AbortedTransaction>& found) const;

  void write(Words& words) const;
  static AbortedIndex read(WordReader& reader);

 private:
  std::vector<Entry>::const_iterator first_from(Offset marker) const;

  std::vector<Entry> entries_;  // In the order of their markers.
};

}  // namespace highwater::storage
