#include "broker/controller/leadership.h"

#include "base/lookup.h"
#include "proto/convert.h"

namespace highwater {
namespace {

std::string_view grounds_for(EventKind election) {
  switch (election) {
    case EventKind::elected_from_isr:
      return "it is in the ISR";
    case EventKind::elected_from_elr:
      return "the ISR is empty, and nothing was committed since it left";
    case EventKind::elected_by_recovery:
      return "every complete replica restarted uncleanly, and it is the best of them";
    default:
      return "no complete replica is live and unclean election is on, so records may be lost";
  }
}

}  // namespace

void Leadership::settle_all(NodeId distrusted) {
  for (const auto& [id, partition] : draft_.image().partitions()) {
    PartitionState next = partition;
    if (distrusted.valid()) distrust(next, distrusted, world_.safeguards);
    settle(std::move(next));
  }
}

void Leadership::settle_topic(TopicId topic) {
  for (const PartitionState* partition : draft_.image().partitions_of(topic)) settle(*partition);
}

void Leadership::settle(PartitionState next) {
  const Image& image = draft_.image();
  const TopicSettings topic = settings_.topic_defaults.with(image.topic(next.id.topic)->settings)
                                  .value_or(settings_.topic_defaults);
  next.min_isr = std::min(topic.min_insync_replicas, static_cast<int>(next.replicas.size()));

  NodeSet live;
  for (const NodeId member : next.isr) {
    if (image.is_live(member)) live.insert(member);
  }
  set_isr(next, std::move(live), world_.safeguards);

  const auto options = election_options(next, topic.unclean_leader_election);
  if (const auto election = elect(next, image, options)) hold(next, *election);
  write(std::move(next), "only live brokers stay in it");
}

ElectionOptions Leadership::election_options(const PartitionState& partition,
                                             bool unclean_allowed) {
  const Image& image = draft_.image();
  const auto live = [&](NodeId node) { return image.is_live(node); };
  if (!partition.needs_recovery() || std::ranges::none_of(partition.candidates, live)) {
    recoveries_.erase(partition.id);
    return {.unclean = unclean_allowed};
  }
  if (!world_.safeguards.longest_log_recovery) {
    return {live(partition.last_leader) ? partition.last_leader : kNoNode, unclean_allowed};
  }
  const Instant now = world_.clock.now();
  const Recovery& recovery = recoveries_.try_emplace(partition.id, now).first->second;
  const bool patient = now - recovery.started() < settings_.recovery_wait;
  return {recovery.longest_log(partition, image, patient), unclean_allowed && !patient};
}

void Leadership::on_candidate_log(const BrokerState& from, const pb::CandidateLog& log) {
  const PartitionState* partition = draft_.image().partition(partition_of(log));
  Recovery* recovery = lookup(recoveries_, partition_of(log));
  if (!partition || !recovery) return;
  recovery->report(from.id, {from.epoch,
                             LeaderEpoch(log.leader_epoch()),
                             {LeaderEpoch(log.last_epoch()), Offset(log.log_end())},
                             log.damaged()});
  settle(*partition);
}

void Leadership::continue_recoveries() {
  for (auto it = recoveries_.begin(); it != recoveries_.end();) {
    const PartitionId id = (it++)->first;
    if (const PartitionState* partition = draft_.image().partition(id)) {
      settle(*partition);
    } else {
      recoveries_.erase(id);
    }
  }
}

void Leadership::prefer_first_replicas() {
  for (const auto& [id, partition] : draft_.image().partitions()) {
    const NodeId preferred = partition.replicas.front();
    if (partition.leader == preferred || !partition.isr.contains(preferred) ||
        !draft_.image().is_live(preferred)) {
      continue;
    }
    PartitionState next = partition;
    hold(next, {preferred, EventKind::elected_from_isr});
    write(std::move(next), "");
  }
}

void Leadership::on_proposal(NodeId from, const pb::IsrProposal& proposal) {
  const PartitionState* partition = draft_.image().partition(partition_of(proposal));
  if (!partition || partition->leader != from ||
      partition->partition_epoch != PartitionEpoch(proposal.partition_epoch())) {
    return;  // The leader will see a newer partition epoch, which ends its proposal.
  }
  PartitionState next = *partition;
  // Even a refusal raises the epoch. Otherwise a late copy of the proposal could be accepted after
  // the leader had stopped waiting for the follower that it adds.
  next.partition_epoch = next.partition_epoch.next();
  if (const auto reason = objection(*partition, proposal)) {
    world_.events.emit(EventKind::proposal_refused, draft_.image().name_of(next.id), "{}", *reason);
  } else {
    NodeSet isr{from};
    for (const auto& member : proposal.isr()) isr.insert(NodeId(member.id()));
    set_isr(next, std::move(isr), world_.safeguards);
  }
  write(std::move(next), "its leader asked");
}

std::optional<std::string> Leadership::objection(const PartitionState& partition,
                                                 const pb::IsrProposal& proposal) const {
  for (const auto& member : proposal.isr()) {
    const NodeId id(member.id());
    if (partition.isr.contains(id)) continue;
    if (!partition.has_replica(id) || !draft_.image().is_live(id)) {
      return fmt::format("broker {} cannot join the ISR: it is not a live replica", id);
    }
    if (world_.safeguards.broker_epoch &&
        draft_.image().broker(id)->epoch != BrokerEpoch(member.broker_epoch())) {
      return fmt::format("broker {} cannot join the ISR: it has restarted since it caught up", id);
    }
  }
  return std::nullopt;
}

void Leadership::hold(PartitionState& next, const Election& election) {
  install(next, election, world_.safeguards);
  const PartitionName name = draft_.image().name_of(next.id);
  if (election.leader.valid()) {
    recoveries_.erase(next.id);
    world_.events.emit(election.kind, name, "broker {} leads in epoch {}: {}", next.leader,
                       next.leader_epoch, grounds_for(election.kind));
  } else {
    world_.events.emit(election.kind, name,
                       "nobody leads in epoch {}: waiting for one of ELR {} or for candidates {}",
                       next.leader_epoch, next.elr.to_string(), next.candidates.to_string());
  }
}

void Leadership::write(PartitionState next, std::string_view why) {
  const PartitionState& current = *draft_.image().partition(next.id);
  if (next == current) return;
  next.partition_epoch = current.partition_epoch.next();
  if (next.isr != current.isr) {
    const bool elected = next.leader.valid() && !current.isr.contains(next.leader);
    world_.events.emit(
        (next.isr - current.isr).empty() ? EventKind::isr_shrank : EventKind::isr_expanded,
        draft_.image().name_of(next.id), "ISR {} becomes {}, with ELR {}: {}",
        current.isr.to_string(), next.isr.to_string(), next.elr.to_string(),
        elected ? "a new leader starts it" : why);
  }
  draft_.write(std::move(next));
}

}  // namespace highwater
