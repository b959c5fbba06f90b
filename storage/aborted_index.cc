#include "storage/aborted_index.h"

#include <algorithm>

namespace highwater::storage {

std::vector<AbortedIndex::Entry>::const_iterator AbortedIndex::first_from(Offset marker) const {
  return std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return entry.transaction.marker_offset < marker; });
}

void AbortedIndex::cut(Offset end) { entries_.erase(first_from(end), entries_.end()); }

bool AbortedIndex::collect(Offset from, Offset to, std::vector<AbortedTransaction>& found) const {
  for (auto entry = first_from(from); entry != entries_.end(); ++entry) {
    if (entry->transaction.first_offset < to) found.push_back(entry->transaction);
    if (entry->decided_below >= to) return false;
  }
  return true;
}

void AbortedIndex::write(Words& words) const {
  put(words, std::ssize(entries_));
  for (const auto& [aborted, decided_below] : entries_) {
    put(words, aborted.producer_id, aborted.first_offset, aborted.marker_offset, decided_below);
  }
}

AbortedIndex AbortedIndex::read(WordReader& reader) {
  AbortedIndex index;
  for (int64_t left = reader.count(); left > 0; --left) {
    index.add({{reader.number<ProducerId>(), reader.number<Offset>(), reader.number<Offset>()},
               reader.number<Offset>()});
  }
  return index;
}

}  // namespace highwater::storage
