#include "broker/raft/progress.h"

namespace highwater::raft {
namespace {

constexpr int kMaxEntriesPerAppend = 256;
constexpr size_t kMaxBytesPerAppend = 1 << 20;  // But always at least one entry.

}  // namespace

void Progress::start_over(LogIndex leader_last) {
  match_ = LogIndex(0);
  next_ = leader_last.next();
  latest_batch_ = appends_sent_ + 1;
  batch_unanswered_ = false;
  heartbeat_due_ = true;
}

void Progress::on_reply(const pb::RaftAppendReply& reply, LogIndex leader_last, Instant now) {
  admitted_ = reply.admitted();
  if (admitted_) {
    heard_ = now;
    readmission_.reset();
  }
  const LogIndex index = std::min(LogIndex(reply.index()), leader_last);
  match_ = reply.accepted() ? std::max(match_, index) : std::min(match_, index);
  position_.update(match_, leader_last, now);

  // A stream keeps order, so the answer to a later heartbeat also tells the fate of the batch.
  if (reply.number() < latest_batch_) return;
  batch_unanswered_ = false;
  if (!reply.accepted()) next_ = index.next();
}

bool Progress::has_news(const Log& log) const {
  if (heartbeat_due_) return true;
  return !batch_unanswered_ && (next_ <= log.last() || commit_sent_ < log.committed());
}

pb::RaftAppend Progress::next_append(const Log& log) {
  heartbeat_due_ = false;
  commit_sent_ = log.committed();

  pb::RaftAppend append;
  append.set_number(++appends_sent_);
  append.set_commit(log.committed().value);
  if (readmission_ && readmission_->index() <= log.committed().value) {
    *append.mutable_readmission() = *readmission_;
  }

  const bool sends_batch = !batch_unanswered_ && next_ <= log.last();
  if (sends_batch && next_ <= log.base()) {
    *append.mutable_snapshot() = log.snapshot();
    next_ = LogIndex(log.snapshot().index()).next();
  }
  // Otherwise it names index 0, at which all logs agree.
  if (next_ > log.base()) {
    append.set_previous_index((next_ - 1).value);
    append.set_previous_term(log.term_at(next_ - 1).value);
  }
  if (sends_batch) add_entries(append, log);
  return append;
}

void Progress::add_entries(pb::RaftAppend& append, const Log& log) {
  latest_batch_ = append.number();
  batch_unanswered_ = true;
  for (size_t bytes = 0; next_ <= log.last(); next_ = next_.next()) {
    if (append.entries_size() == kMaxEntriesPerAppend || bytes >= kMaxBytesPerAppend) break;
    bytes += log.at(next_).data().size();
    *append.add_entries() = log.at(next_);
  }
}

bool Progress::awaits_readmission(uint64_t life) const {
  return readmission_ && readmission_->life() == life;
}

void Progress::readmit_at(LogIndex index, uint64_t life) {
  readmission_.emplace();
  readmission_->set_life(life);
  readmission_->set_index(index.value);
}

}  // namespace highwater::raft
