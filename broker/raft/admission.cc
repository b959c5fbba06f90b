// How a voter with an empty disk comes to vote. It may be new, or it may have voted and
// acknowledged entries and then lost its disk. Until it knows that nothing it may have promised can
// still matter, it only copies the leader's log. A damaged store counts as an empty disk.

#include "broker/raft/core.h"

namespace highwater::raft {

// If every other voter was still in term 0 after this life began, then no earlier life took part in
// an election or held an entry. That fails only if all lost their disks, and a voter that knows it
// lost its own must not help them to start afresh.
void Core::join_if_first_start() {
  if (state_.admitted || config_.lost_store || state_.term != Term(0)) return;
  if (seen_in_term_zero_.size() < config_.others.size()) return;
  state_.admitted = true;
  hurry();
}

// The leader writes an entry, necessarily after the disk was lost, and commits it without that
// voter. This proves that no later term had a leader by then, and a candidate that still holds the
// lost disk's vote lacks the entry, so it can never complete its majority.
void Core::begin_readmission(Progress& follower, uint64_t life) {
  if (!follower.awaits_readmission(life)) follower.readmit_at(propose({}), life);
}

// A log that reaches that entry has everything that was committed with the lost disk's help.
void Core::finish_readmission(const pb::RaftReadmission& readmission, LogIndex agreed) {
  if (state_.admitted || readmission.life() != config_.life) return;
  if (agreed < LogIndex(readmission.index())) return;
  state_.admitted = true;
  state_.voted_for = leader_;  // It may have voted in this term before.
  events_.emit(EventKind::voter_readmitted,
               "started with an empty store, and votes again now that the others have committed "
               "entry {} without it",
               readmission.index());
}

}  // namespace highwater::raft
