#include "broker/raft/core.h"

#include <utility>

namespace highwater::raft {

Core::Core(Config config, VoterState state, Log log, Random& random, const Events& events,
           Instant now)
    : config_(std::move(config)),
      random_(random),
      events_(events),
      now_(now),
      state_(state),
      state_taken_(state),
      log_(std::move(log)) {
  hurry();  // If there is a leader after all, its followers refuse the pre-vote.
  join_if_first_start();
}

void Core::on_message(const pb::RaftMessage& message, Instant now) {
  now_ = now;
  const NodeId from(message.from());
  const Term term(message.term());
  if (term > state_.term) adopt_term(term, from);

  switch (message.body_case()) {
    case pb::RaftMessage::kHello:
      return send_status(from);
    case pb::RaftMessage::kResignation:
      if (term == state_.term) on_gone(from, now);
      return send_status(from);
    case pb::RaftMessage::kVote:
      return message.vote().pre_vote() ? on_pre_vote(from, term, message.vote())
                                       : on_vote(from, term, message.vote());
    case pb::RaftMessage::kAppend:
      return on_append(from, term, message.append());
    case pb::RaftMessage::kStatus:
      return on_status(from, term, message.status());
    case pb::RaftMessage::kVoteReply:
      return on_vote_reply(from, term, message.vote_reply());
    case pb::RaftMessage::kAppendReply:
      if (leads() && term == state_.term) {
        on_append_reply(from, message.life(), message.append_reply());
      }
      return;
    case pb::RaftMessage::BODY_NOT_SET:
      return;
  }
}

void Core::on_time(Instant now) {
  now_ = now;
  if (now < deadline_) return;
  leads() ? on_heartbeat_due() : on_election_timeout();
}

void Core::on_gone(NodeId id, Instant now) {
  now_ = now;
  if (id == leader_) hurry();
}

void Core::on_stored() {
  log_.on_stored();
  if (leads()) advance_commit();
}

LogIndex Core::propose(std::string entry) {
  CHECK(leads());
  return log_.append(state_.term, std::move(entry));
}

void Core::compact(LogIndex applied, std::string snapshot, int64_t entries_to_keep) {
  events_.emit(EventKind::snapshot_taken, "replaced the metadata log up to entry {} by {} bytes",
               applied, snapshot.size());
  log_.compact(applied, std::move(snapshot), entries_to_keep);
}

void Core::retire(Instant now) {
  now_ = now;
  retired_ = true;
  if (leads()) hand_over("it is stopping");
  role_ = Role::follower;
}

// Appends are made only now, so that all proposals of a turn travel together.
Core::Messages Core::take_messages() {
  for (auto& [id, follower] : followers_) {
    if (!follower.has_news(log_)) continue;
    *messages_.at_once.emplace_back(message_to(id)).mutable_append() = follower.next_append(log_);
  }
  return std::exchange(messages_, {});
}

Changes Core::take_changes() {
  state_taken_ = state_;
  return {state_, log_.take_changes()};
}

pb::RaftMessage Core::message_to(NodeId to) const {
  pb::RaftMessage message;
  message.set_to(to.value);
  message.set_term(state_.term.value);
  return message;
}

pb::RaftMessage& Core::send_once_synced(NodeId to) {
  return messages_.once_synced.emplace_back(message_to(to));
}

void Core::send_status(NodeId to) {
  send_once_synced(to).mutable_status()->set_standing(leads() || role_ == Role::candidate);
}

// A stream to that voter may be new, and what was sent to it before may be lost.
void Core::on_status(NodeId from, Term term, const pb::RaftStatus& status) {
  if (term == Term(0)) {
    seen_in_term_zero_.insert(from);
    join_if_first_start();
  }
  switch (role_) {
    case Role::leader:
      return followers_.at(from).start_over(log_.last());
    case Role::candidate:
      return ask_for_vote(from);
    case Role::pre_candidate:
      return hurry();
    case Role::follower:
      // A leader that restarts at once is never seen to be down.
      if (from == leader_ && term == state_.term && !status.standing()) hurry();
      return;
  }
}

}  // namespace highwater::raft
