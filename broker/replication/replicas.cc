#include "broker/replication/replicas.h"

#include "base/lookup.h"
#include "proto/convert.h"

namespace highwater {

Replicas::Replicas(World& world, const NodeSettings& settings, storage::LogDirectory& directory,
                   ControllerLink& controller, BrokerEpoch life,
                   std::function<void(PartitionId)> on_news)
    : world_(world),
      settings_(settings),
      directory_(directory),
      controller_(controller),
      life_(life),
      on_news_(std::move(on_news)),
      leader_context_{
          .world = world,
          .rules = {controller.image(), world.safeguards, settings.replica_lag_time_max},
          .on_appended =
              [this](PartitionId id) {
                for (auto& [number, session] : sessions_) session.wake(id);
              },
          .on_advanced =
              [this](PartitionId id) {
                for (auto& [number, session] : sessions_) session.announce(id);
                on_news_(id);
              },
          .on_proposal = [this] { controller_.heartbeat_soon(); },
          // One fetch is on its way to a follower while the next one fills.
          .windows = {2 * static_cast<size_t>(settings.replica_fetch_max_bytes),
                      2 * static_cast<size_t>(settings.replica_fetch_response_max_bytes)}},
      ticker_(world.clock, std::min(settings.heartbeat_interval, settings.replica_lag_time_max / 2),
              [this](Duration stalled) { on_tick(stalled); }) {
  reconcile_all();
}

Replicas::~Replicas() {
  for (auto& [id, replica] : replicas_) replica.log->on_progress = [] {};
}

const Leader* Replicas::find_leader(PartitionId id) const {
  const Replica* replica = lookup(replicas_, id);
  return replica && replica->leader ? &*replica->leader : nullptr;
}

Leader* Replicas::serving_leader(PartitionId id) {
  Replica* replica = lookup(replicas_, id);
  return replica && replica->serves() ? &*replica->leader : nullptr;
}

Outcome<Leader*> Replicas::leader_for_client(PartitionId id, LeaderEpoch claimed) {
  Replica* replica = lookup(replicas_, id);
  if (!replica || !replica->serves() || !renew_lease(*replica))
    return refuse(ErrorCode::not_leader_or_follower);
  TRY(replica->leader->check_epoch(claimed));
  return &*replica->leader;
}

void Replicas::accept(std::unique_ptr<PeerStream> stream) {
  const uint64_t number = ++sessions_accepted_;
  sessions_.try_emplace(
      number, world_, settings_, controller_.guard(), std::move(stream),
      [this](PartitionId id) { return serving_leader(id); },
      [this, number] { sessions_.erase(number); });
}

void Replicas::on_metadata(const std::vector<MetadataRecord>& records, bool snapshot) {
  if (snapshot) return reconcile_all();
  for (const MetadataRecord& record : records) {
    if (std::holds_alternative<TopicRemoval>(record)) {
      remove_deleted_logs();
    } else if (const auto* partition = std::get_if<PartitionState>(&record)) {
      reconcile(partition->id);
    } else if (const auto* topic = std::get_if<TopicState>(&record)) {
      for (const PartitionState* state : image().partitions_of(topic->id)) reconcile(state->id);
    } else if (std::holds_alternative<BrokerState>(record)) {
      // A follower may have become eligible.
      for (auto& [id, replica] : replicas_) {
        if (Leader* leader = serving_leader(id)) leader->advance();
      }
    }
  }
}

void Replicas::reconcile_all() {
  remove_deleted_logs();
  for (const auto& [id, state] : image().partitions()) reconcile(id);
}

void Replicas::remove_deleted_logs() {
  for (auto it = directory_.logs().begin(); it != directory_.logs().end();) {
    const PartitionId id = (it++)->first;
    if (!image().partition(id)) remove(id);
  }
}

void Replicas::remove(PartitionId id) {
  if (Replica* replica = lookup(replicas_, id)) drop_role(id, *replica);
  replicas_.erase(id);
  directory_.remove(id);
}

void Replicas::reconcile(PartitionId id) {
  const PartitionState* state = image().partition(id);
  if (!state) return;
  if (!state->has_replica(settings_.id)) {
    if (!directory_.logs().contains(id)) return;
    world_.events.emit(EventKind::replica_deleted, image().name_of(id),
                       "deletes its log: the partition has moved to brokers {}",
                       fmt::join(state->replicas, ","));
    return remove(id);
  }
  Replica* replica = open(*state);
  if (!replica) return;

  if (replica->leader && replica->leader->epoch() == state->leader_epoch) {
    if (Leader* leader = serving_leader(id)) leader->on_confirmed(*state);
    on_news_(id);
  } else if (!replica->follower || replica->follower->epoch() != state->leader_epoch) {
    drop_role(id, *replica);
    take_role(id, *replica, *state);
  }
  if (state->needs_recovery()) controller_.heartbeat_soon();
}

Replicas::Replica* Replicas::open(const PartitionState& state) {
  const PartitionId id = state.id;
  const TopicSettings topic = settings_.topic_defaults.with(image().topic(id.topic)->settings)
                                  .value_or(settings_.topic_defaults);
  if (!directory_.logs().contains(id)) directory_.create(id, image().name_of(id), topic);
  Replica& replica = replicas_[id];
  replica.log = directory_.logs().at(id).get();
  replica.log->configure(topic);
  replica.log->on_progress = [this, id] { on_log_progress(id); };
  return &replica;
}

void Replicas::take_role(PartitionId id, Replica& replica, const PartitionState& state) {
  storage::Log& log = *replica.log;
  if (!state.leader.valid() || log.busy()) return;
  if (log.damaged()) {
    // Only now: another broker leads, or else an operator has allowed an unclean election.
    world_.events.emit(EventKind::damage_cut, log.name(), "drops its damaged log from {} on",
                       log.end());
    // If it is to lead, nobody else may have what follows the damage.
    log.truncate(log.end(), state.leader == settings_.id ? storage::Remains::set_aside
                                                         : storage::Remains::deleted);
    if (log.busy() || log.damaged()) return;
  }
  if (state.leader == settings_.id) {
    replica.leader.emplace(leader_context_, log, state);
    replica.leased = true;
    leader_context_.on_appended(id);  // Followers may have learnt of this epoch first.
    on_news_(id);
    return;
  }
  const Address& address = image().broker(state.leader)->peer_address;
  Fetcher& fetcher =
      fetchers_.try_emplace(state.leader, world_, settings_, image().cluster_id(), life_, address)
          .first->second;
  fetcher.move_to(address);
  fetcher.add(id, replica.follower.emplace(world_, settings_.id, log, state));
}

void Replicas::drop_role(PartitionId id, Replica& replica) {
  if (replica.follower) {
    const auto fetcher = fetchers_.find(replica.follower->leader());
    fetcher->second.remove(id);
    if (fetcher->second.empty()) fetchers_.erase(fetcher);
  }
  replica.follower.reset();
  replica.leader.reset();
  on_news_(id);
}

void Replicas::on_log_progress(PartitionId id) {
  Replica& replica = replicas_.at(id);
  if (Leader* leader = serving_leader(id)) {
    leader->on_log_progress();
  } else if (replica.follower) {
    replica.follower->follow_offsets();
    fetchers_.at(replica.follower->leader()).wake(id);
  } else {
    reconcile(id);
  }
}

void Replicas::fill_heartbeat(pb::Heartbeat& heartbeat) const {
  for (const auto& [id, replica] : replicas_) {
    if (replica.leader) {
      const Isr& isr = replica.leader->isr();
      if (!isr.proposal()) continue;
      pb::IsrProposal& proposal = *heartbeat.add_proposals();
      set_partition(proposal, id);
      proposal.set_partition_epoch(isr.state().partition_epoch.value);
      for (const auto& [follower, life] : isr.proposal()->broker_epochs) {
        auto& member = *proposal.add_isr();
        member.set_id(follower.value);
        member.set_broker_epoch(life.value);
      }
    } else if (!replica.follower && !replica.log->busy() &&
               replica.log->written_end() == replica.log->end()) {
      const PartitionState* state = image().partition(id);
      if (!state || !state->needs_recovery()) continue;
      pb::CandidateLog& log = *heartbeat.add_candidate_logs();
      set_partition(log, id);
      log.set_leader_epoch(state->leader_epoch.value);
      log.set_last_epoch(replica.log->last_epoch().value);
      log.set_log_end(replica.log->end().value);
      log.set_damaged(replica.log->damaged());
    }
  }
}

void Replicas::on_tick(Duration stalled) {
  for (auto& [id, replica] : replicas_) {
    if (!replica.serves()) continue;
    replica.leader->on_tick(stalled);
    renew_lease(replica);
  }
  for (auto& [leader, fetcher] : fetchers_) fetcher.on_tick();
  // By now its follower has dialled again, if it is alive.
  const Instant abandoned = world_.clock.now() - stalled - 2 * settings_.session_timeout;
  std::erase_if(sessions_,
                [&](const auto& session) { return session.second.last_heard() < abandoned; });
}

// The lease only bounds what acks=1 loses to a split brain. Nothing about acks=all rests on a
// clock.
bool Replicas::renew_lease(Replica& replica) {
  const PartitionState& state = replica.leader->isr().state();
  const auto heard = [&](NodeId member) {
    return member == state.leader || hears_from(member, state.id);
  };
  const bool leased = !settings_.leader_lease ||
                      controller_.heard_within(settings_.session_timeout) ||
                      (!state.under_min_isr() && std::ranges::all_of(state.isr, heard));
  if (leased != std::exchange(replica.leased, leased)) {
    world_.events.emit(leased ? EventKind::lease_regained : EventKind::lease_lost,
                       replica.log->name(), "{}",
                       leased ? "serves clients again"
                              : "refuses clients: it hears neither the controller nor its ISR");
    on_news_(state.id);
  }
  return leased;
}

bool Replicas::hears_from(NodeId follower, PartitionId id) const {
  const Instant recently = world_.clock.now() - settings_.session_timeout;
  return std::ranges::any_of(sessions_, [&](const auto& session) {
    return session.second.last_heard() > recently && session.second.follows(follower, id);
  });
}

}  // namespace highwater
