#include "storage/epoch_history.h"

#include <algorithm>

namespace highwater::storage {
namespace {

constexpr ptrdiff_t kDeletedEpochsKept = 1024;

}  // namespace

LeaderEpoch EpochHistory::at(Offset offset) const {
  const auto later = std::ranges::upper_bound(entries_, offset, {}, &Entry::start);
  return later == entries_.begin() ? kNoEpoch : std::prev(later)->epoch;
}

EpochEnd EpochHistory::end_of(LeaderEpoch epoch, Offset log_end) const {
  const auto later = std::ranges::upper_bound(entries_, epoch, {}, &Entry::epoch);
  return {later == entries_.begin() ? kNoEpoch : std::prev(later)->epoch,
          later == entries_.end() ? log_end : later->start};
}

void EpochHistory::note(LeaderEpoch epoch, Offset base) {
  if (epoch > last()) entries_.push_back({epoch, base});
}

void EpochHistory::cut(Offset end) {
  entries_.erase(std::ranges::lower_bound(entries_, end, {}, &Entry::start), entries_.end());
}

void EpochHistory::trim(Offset origin) {
  const auto live = std::ranges::lower_bound(entries_, origin, {}, &Entry::start);
  if (live - entries_.begin() > kDeletedEpochsKept) {
    entries_.erase(entries_.begin(), live - kDeletedEpochsKept);
  }
}

void EpochHistory::write(Words& words) const {
  put(words, std::ssize(entries_));
  for (const Entry& entry : entries_) put(words, entry.epoch, entry.start);
}

EpochHistory EpochHistory::read(WordReader& reader) {
  EpochHistory history;
  Entry previous;
  for (int64_t left = reader.count(); left > 0; --left) {
    const Entry entry{reader.number<LeaderEpoch>(), reader.number<Offset>()};
    reader.require(entry.epoch > previous.epoch && entry.start > previous.start);
    history.entries_.push_back(previous = entry);
  }
  return history;
}

}  // namespace highwater::storage
