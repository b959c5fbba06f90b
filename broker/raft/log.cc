#include "broker/raft/log.h"

#include <utility>

#include "base/check.h"

namespace highwater::raft {

Log::Log(pb::RaftSnapshot snapshot, std::deque<pb::RaftEntry> entries)
    : snapshot_(std::move(snapshot)),
      base_(snapshot_.index()),
      base_term_(snapshot_.term()),
      entries_(std::move(entries)),
      committed_(base_),
      taken_(last()),
      stored_(last()) {}

const pb::RaftEntry& Log::at(LogIndex index) const {
  CHECK(base_ < index && index <= last());
  return entries_[index - base_ - 1];
}

Term Log::term_at(LogIndex index) const {
  return index == base_ ? base_term_ : Term(at(index).term());
}

// Every leader holds what is committed, so that part needs no comparing.
bool Log::agrees(LogIndex index, Term term) const {
  return index <= committed_ || (index <= last() && term_at(index) == term);
}

// Skips a whole term at a time, which saves a round trip for each entry.
LogIndex Log::next_guess(LogIndex index) const {
  if (index > last()) return last();
  const Term doubtful = term_at(index);
  while (index > committed_ && term_at(index) == doubtful) index = index - 1;
  return index;
}

LogIndex Log::append(Term term, std::string data) {
  pb::RaftEntry& entry = entries_.emplace_back();
  entry.set_term(term.value);
  entry.set_data(std::move(data));
  return last();
}

void Log::truncate_from(LogIndex index) {
  CHECK(committed_ < index && index <= last());
  entries_.resize(index - base_ - 1);
  truncated_ = true;
  taken_ = std::min(taken_, last());
  stored_ = std::min(stored_, last());
}

void Log::compact(LogIndex index, std::string data, int64_t entries_to_keep) {
  CHECK(snapshot_.index() < index.value && index <= committed_);
  snapshot_.set_index(index.value);
  snapshot_.set_term(term_at(index).value);
  snapshot_.set_data(std::move(data));
  snapshot_changed_ = true;
  for (; base_ < index - entries_to_keep; base_ = base_.next()) {
    base_term_ = Term(entries_.front().term());
    entries_.pop_front();
  }
}

void Log::replace_with(pb::RaftSnapshot snapshot) {
  taken_ = std::min(taken_, committed_);
  stored_ = std::min(stored_, committed_);
  snapshot_ = std::move(snapshot);
  committed_ = base_ = LogIndex(snapshot_.index());
  base_term_ = Term(snapshot_.term());
  entries_.clear();
  snapshot_changed_ = truncated_ = true;
}

LogChanges Log::take_changes() {
  LogChanges changes{.first = std::max(taken_, LogIndex(snapshot_.index())).next(),
                     .truncated = std::exchange(truncated_, false)};
  if (std::exchange(snapshot_changed_, false)) changes.snapshot = snapshot_;
  for (LogIndex index = changes.first; index <= last(); index = index.next()) {
    changes.entries.push_back(at(index));
  }
  taken_ = last();
  return changes;
}

}  // namespace highwater::raft
