#pragma once

// A voter's copy of the metadata log, in memory: a snapshot, the entries after it, and which of
// them are committed and which are stored.

#include <deque>
#include <optional>
#include <vector>

#include "base/ids.h"
#include "proto/raft.pb.h"

namespace highwater::raft {

// What the store must do to catch up with a log, in this order.
struct LogChanges {
  std::optional<pb::RaftSnapshot> snapshot;  // Replaces the entries that it covers.
  LogIndex first;                            // Of `entries`.
  bool truncated = false;                    // Stored entries from `first` on must go.
  std::vector<pb::RaftEntry> entries;
};

class Log {
 public:
  Log() = default;
  Log(pb::RaftSnapshot snapshot, std::deque<pb::RaftEntry> entries);  // As they were stored.

  LogIndex base() const { return base_; }  // The entries begin after it.
  LogIndex last() const { return base_ + std::ssize(entries_); }
  LogIndex committed() const { return committed_; }
  LogIndex stored() const { return stored_; }
  const pb::RaftSnapshot& snapshot() const { return snapshot_; }

  const pb::RaftEntry& at(LogIndex index) const;
  Term term_at(LogIndex index) const;  // From `base` to `last`.

  // Whether the log is the same, up to that index, as one with that term there.
  bool agrees(LogIndex index, Term term) const;
  // If it does not: an earlier index at which it might.
  LogIndex next_guess(LogIndex index) const;

  LogIndex append(Term term, std::string data);
  void truncate_from(LogIndex index);
  void commit(LogIndex index) { committed_ = std::max(committed_, index); }

  // Takes a snapshot of committed entries, and keeps the last few of them for slow followers.
  void compact(LogIndex index, std::string data, int64_t entries_to_keep);
  void replace_with(pb::RaftSnapshot snapshot);

  // One write at a time: `take_changes` begins it and `on_stored` ends it.
  bool has_changes() const { return snapshot_changed_ || truncated_ || taken_ < last(); }
  LogChanges take_changes();
  void on_stored() { stored_ = taken_; }

 private:
  pb::RaftSnapshot snapshot_;
  LogIndex base_{0};  // At most the snapshot's index.
  Term base_term_{0};
  std::deque<pb::RaftEntry> entries_;
  LogIndex committed_{0};  // At least the snapshot's index.

  LogIndex taken_{0};   // Entries up to here were given to the store.
  LogIndex stored_{0};  // And up to here it has synced them.
  bool snapshot_changed_ = false;
  bool truncated_ = false;
};

}  // namespace highwater::raft
