#include "testbed/sim/checker.h"

#include "base/lookup.h"
#include "broker/broker.h"
#include "broker/controller/controller_host.h"
#include "broker/coordinators/internal_topics.h"

namespace highwater::sim {
namespace {

constexpr size_t kStoryLines = 40;

const Broker* running_broker(const Machine& machine) {
  return machine.node() ? machine.node()->broker() : nullptr;
}

}  // namespace

void Checker::report(const PartitionName& partition, Breach breach) {
  if (violation_) return;
  const std::string about = partition.topic.empty() ? "" : partition.to_string() + ": ";
  violation_ = {breach.invariant, about + breach.what, trace_.leading_up_to(partition, kStoryLines),
                partition, trace_.now()};
  trace_.note(fmt::format("VIOLATION of {}: {}", breach.invariant, breach.what), partition);
}

void Checker::judge(const PartitionName& partition, CheckResult result) {
  if (!result) report(partition, std::move(result.error()));
}

NodeId Checker::active_controller() const {
  return controllers_.empty() ? kNoNode : controllers_.rbegin()->second;
}

const PartitionHistory* Checker::history(PartitionId id) const {
  const Partition* partition = lookup(partitions_, id);
  return partition ? &partition->history : nullptr;
}

std::optional<PartitionId> Checker::id_of(const PartitionName& name) const {
  const TopicId* topic = lookup(image_.topic_ids(), name.topic);
  return topic ? std::optional(PartitionId{*topic, name.index}) : std::nullopt;
}

const PartitionHistory* Checker::history(const PartitionName& name) const {
  const auto id = id_of(name);
  return id && !was_recreated(name.topic) && partitions_.at(*id).promised ? history(*id) : nullptr;
}

bool Checker::any_transaction_open() const {
  return std::ranges::any_of(image_.partitions(), [this](const auto& entry) {
    const PartitionHistory* known = history(image_.name_of(entry.first));
    return known && known->oldest_open();
  });
}

int64_t Checker::committed_records() const {
  int64_t total = unpromised_records_;
  for (const auto& [id, partition] : partitions_) {
    if (!is_internal_topic(partition.name.topic)) total += partition.history.records();
  }
  return total;
}

Checker::Partition* Checker::find(PartitionId id) {
  return image_.partition(id) ? &partitions_.at(id) : nullptr;
}

void Checker::record_committed(PartitionId id, const StoredBatch& batch,
                               PartitionHistory::Evidence evidence, NodeId broker) {
  Partition* partition = find(id);
  if (!partition || !partition->promised) return;
  partition->history.producers_expire = producers_expire;
  judge(partition->name,
        partition->history.add(batch, {evidence, broker, image_.partition(id)->leader_epoch}));
}

void Checker::on_acknowledged(PartitionId id, NodeId broker, const kafka::Batch& batch) {
  trace_.mix(batch.header.base_offset.value);
  record_committed(id, {batch.header, batch.bytes.view()}, PartitionHistory::Evidence::acknowledged,
                   broker);
}

void Checker::on_served(PartitionId id, NodeId broker, const Bytes& batches) {
  trace_.mix(batches.size());
  const Partition* partition = find(id);
  if (!partition) return;
  const auto split = kafka::split_batches(batches);
  if (!split) {
    return report(
        partition->name,
        {"Stable read", fmt::format("broker {} served bytes that changed on their way: {}", broker,
                                    split.error().message)});
  }
  for (const kafka::Batch& batch : *split)
    record_committed(id, {batch.header, batch.bytes.view()}, PartitionHistory::Evidence::read,
                     broker);
}

void Checker::on_told(const PartitionName& name, const PartitionHistory::Claim& claim) {
  trace_.mix(claim.offset.value);
  const auto id = id_of(name);
  if (!id) return;
  const bool acknowledged = claim.observation.evidence == PartitionHistory::Evidence::acknowledged;
  Partition& partition = partitions_.at(*id);
  if (acknowledged && !partition.promised) ++unpromised_records_;
  if (history(name)) judge(name, partition.history.add(claim));
}

Offset Checker::latest_offset(PartitionId id) const {
  const Partition* partition = lookup(partitions_, id);
  return partition ? partition->latest_reported : kNoOffset;
}

void Checker::on_latest_offset(PartitionId id, NodeId broker, LeaderEpoch epoch, Offset floor,
                               Offset reported) {
  Partition* partition = find(id);
  if (!partition || !partition->promised) return;
  partition->latest_reported = std::max(partition->latest_reported, reported);
  const PartitionState& state = *image_.partition(id);
  if (reported < floor && state.leader == broker && state.leader_epoch == epoch) {
    report(partition->name,
           {"Monotone", fmt::format("leader {} gives the end offset as {}, but it had been "
                                    "given as {}",
                                    broker, reported, floor)});
  }
}

void Checker::on_event(const Event& event) {
  if (event.kind != EventKind::leading) return;
  if (const TopicState* topic = image_.topic(event.partition.topic)) {
    suspects_.insert({topic->id, event.partition.index});
  }
}

void Checker::after_turn(Machine& machine) {
  if (const auto& call = machine.disk.blocked_in_turn()) {
    report({}, {"No stall",
                fmt::format("node {} waits for its disk under its lock: {}", machine.id(), *call)});
  }
  if (machine.node()->controller()) observe_controller(machine);
  if (machine.node()->broker()) observe_broker(machine);
  while (!suspects_.empty()) check(suspects_.extract(suspects_.begin()).value());
}

void Checker::observe_controller(const Machine& machine) {
  const ControllerHost& host = *machine.node()->controller();
  if (const Term term = host.quorum().term(); host.quorum().leader() == machine.id()) {
    const NodeId first = controllers_.try_emplace(term, machine.id()).first->second;
    if (first != machine.id()) {
      report({}, {"One leader", fmt::format("controllers {} and {} both lead in term {}", first,
                                            machine.id(), term)});
    }
  }
  const CommittedImage& committed = host.committed();
  if (std::exchange(indexes_seen_[machine.id()], committed.index) == committed.index) return;
  const uint32_t checksum = kafka::crc32c(encode_records(committed.image.snapshot()));
  const auto [seen, by] =
      images_seen_.try_emplace(committed.index, checksum, machine.id()).first->second;
  if (seen != checksum) {
    const std::string earlier = by == machine.id() ? "it" : fmt::format("controller {}", by);
    return report(
        {}, {"Match", fmt::format("the metadata that controller {} has committed up to entry {} "
                                  "differs from what {} had committed before",
                                  machine.id(), committed.index, earlier)});
  }
  if (committed.index > index_) adopt(committed);
}

// Each batch is taken in the turn that commits it, before retention or compaction can touch it.
void Checker::observe_broker(Machine& machine) {
  for (const auto& [id, log] : machine.node()->broker()->directory().logs()) {
    Partition* partition = find(id);
    if (!partition) continue;
    if (log->busy()) {
      partition->truncating.insert(machine.id());
      continue;
    }
    if (partition->truncating.contains(machine.id())) suspects_.insert(id);
    partition->truncating.erase(machine.id());
    const PartitionHistory& known = partition->history;
    const Offset known_before = known.end();
    while (partition->promised && !violation_ && known.end() < log->high_watermark()) {
      auto batch = partition->cursors[machine.id()].seek(machine.disk, log->name(), known.end());
      if (!batch) break;  // Damaged here, so another replica has to show it.
      if (losses_.ever_flipped(machine.id(), id)) batch->leader_epoch = kNoEpoch;  // Has no CRC.
      record_committed(id, *batch, PartitionHistory::Evidence::high_watermark, machine.id());
    }
    if (known.end() > known_before && has_short_replica(id)) suspects_.insert(id);
    observe_leader(machine, id, *log);
    check_log_start(*partition, machine.id(), log->log_start_offset());
  }
}

// A cheap hint that the disks are worth reading now. A follower soon hides such a gap by fetching.
bool Checker::has_short_replica(PartitionId id) const {
  const PartitionState& state = *image_.partition(id);
  return std::ranges::any_of(state.replicas, [&](NodeId replica) {
    if (!state.isr.contains(replica) && !state.elr.contains(replica)) return false;
    const Broker* broker = running_broker(machines_.at(replica));
    const auto* log = broker ? lookup(broker->directory().logs(), id) : nullptr;
    return log && (*log)->log_end_offset() < history(id)->end() && !losses_.recovering(replica, id);
  });
}

void Checker::begin_history(Partition& partition, const PartitionName& name) {
  partition.name = name;
  partition.history.on_logged = [this, name](const PartitionHistory::Entry& entry) {
    for (Observer* observer : observers_) judge(name, observer->on_logged(name, entry));
  };
  partition.history.on_decided = [this, name](const PartitionHistory::Entry& entry) {
    for (Observer* observer : observers_) judge(name, observer->on_decided(name, entry));
  };
}

void Checker::adopt(const CommittedImage& newer) {
  for (const auto& [name, id] : image_.topic_ids()) {
    if (!newer.image.topic(id)) deleted_.insert(name);
  }
  for (const auto& [id, state] : newer.image.partitions()) {
    const PartitionState* before = image_.partition(id);
    Partition& partition = partitions_[id];
    if (!before) begin_history(partition, newer.image.name_of(id));
    const TopicSettings& defaults = machines_.begin()->second.settings().topic_defaults;
    partition.history.compacts |=
        defaults.with(settings_given(newer.image, id.topic)).value_or(defaults).cleanup.compacts;
    if (before && *before == state) continue;
    if (before) check_election(partition, *before, state, newer.image);
    suspects_.insert(id);
  }
  image_ = newer.image;
  index_ = newer.index;
  losses_.on_metadata(image_);
}

void Checker::check_all() {
  for (const auto& [id, state] : image_.partitions()) check(id);
}

void Checker::check_finally() {
  check_all();
  for (const auto& [id, partition] : partitions_) {
    if (history(partition.name)) judge(partition.name, partition.history.check_claims_came_true());
  }
}

void Checker::check(PartitionId id) {
  Partition* partition = find(id);
  if (!partition || violation_) return;
  const PartitionState& state = *image_.partition(id);

  std::map<NodeId, StoredLog> logs;
  for (const NodeId replica : state.replicas) {
    StoredLog log = StoredLog::read(machines_.at(replica).disk, id.topic, partition->name);
    check_log_start(*partition, replica, log.start);
    if (!losses_.recovering(replica, id)) logs[replica] = std::move(log);
  }

  for (const auto& [replica, log] : logs) {
    const Broker* broker = running_broker(machines_.at(replica));
    const auto* open = broker ? lookup(broker->directory().logs(), id) : nullptr;
    if (!open || (*open)->busy()) continue;
    for (const StoredBatch& batch : log.batches) {
      if (batch.end_offset() > (*open)->high_watermark()) break;
      record_committed(id, batch, PartitionHistory::Evidence::high_watermark, replica);
    }
    check_leader(id, *partition, replica, log);
  }

  for (const auto& [replica, log] : logs) {
    if (!partition->promised) break;
    if (const auto purged = partition->history.check_purges(log); !purged) {
      report(partition->name,
             {purged.error().invariant, fmt::format("broker {} {}", replica, purged.error().what)});
    }
    if (!(state.isr | state.elr).contains(replica)) continue;
    if (const auto held = partition->history.check_held(log, state.leader_epoch); !held) {
      const std::string_view role = replica == state.leader       ? "leads"
                                    : state.isr.contains(replica) ? "is in the ISR"
                                                                  : "is in the ELR";
      report(partition->name,
             {replica == state.leader ? held.error().invariant : "Complete",
              fmt::format("broker {} {} but {}", replica, role, held.error().what)});
    }
  }
}

void Checker::check_leader(PartitionId id, Partition& partition, NodeId broker,
                           const StoredLog& log) {
  const auto& replicas = running_broker(machines_.at(broker))->replicas();
  const Leader* leader = replicas ? replicas->find_leader(id) : nullptr;
  if (!leader) return;
  const LeaderEpoch epoch = leader->epoch();
  if (const NodeId first = partition.leaders.try_emplace(epoch, broker).first->second;
      first != broker) {
    report(partition.name, {"One leader", fmt::format("brokers {} and {} both lead in epoch {}",
                                                      first, broker, epoch)});
  }
  if (const auto latest = leader->latest_offset()) {
    on_latest_offset(id, broker, epoch, partition.latest_reported, *latest);
  }
  if (const auto held = partition.history.check_held(log, epoch); !held && partition.promised) {
    report(partition.name,
           {held.error().invariant,
            fmt::format("broker {} leads in epoch {} but {}", broker, epoch, held.error().what)});
  }
}

}  // namespace highwater::sim
