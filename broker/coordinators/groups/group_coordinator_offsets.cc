// Committing, fetching, deleting and expiring offsets.

#include "base/lookup.h"
#include "base/plural.h"
#include "broker/coordinators/groups/group_coordinator.h"

namespace highwater {

using kafka::OffsetFetchResponse;
using kafka::OutcomesOfTopic;

// None if there is no such partition.
std::optional<TopicId> GroupCoordinator::topic_of(const PartitionName& partition) const {
  const TopicState* topic = controller_.image().topic(partition.topic);
  if (!topic || !controller_.image().partition({topic->id, partition.index})) return std::nullopt;
  return topic->id;
}

ApiResult<> GroupCoordinator::validate(const OffsetCommit& commit) {
  const MemberClaim& claim = commit.claim;
  Entry* found = lookup(groups_, commit.group);
  // A client that assigns partitions itself has a group without members, made by its first commit.
  if (!found && claim.generation < 0) return check_room();
  if (world_.safeguards.sabotaged(Rule::generation_check) && !found) return check_room();
  ErrorCode error = ErrorCode::group_id_not_found;
  if (found) {
    error = found->consumer
                ? validate(commit, *found->consumer)
                : found->group.validate_offset_commit(claim, commit.producer_id.valid(), now());
  }
  if (error == ErrorCode::none) return {};
  log_event(EventKind::commit_refused, commit.group,
            "refuses a commit from {:?} in generation {}: {}", claim.member_id.substr(0, 100),
            claim.generation, name_of(error));
  return refuse(error);
}

ErrorCode GroupCoordinator::validate(const OffsetCommit& commit, const ConsumerGroup& group) const {
  if (!commit.knows_member_epochs && group.has_member(commit.claim.member_id)) {
    return ErrorCode::unsupported_version;
  }
  std::vector<PartitionId> existing;
  for (const auto& [name, partitions] : commit.topics) {
    for (const auto& asked : partitions) {
      if (const auto topic = topic_of({name, asked.index}))
        existing.push_back({*topic, asked.index});
    }
  }
  return group.validate_offset_commit(commit.claim, commit.producer_id.valid(), existing);
}

ApiResult<std::vector<OutcomesOfTopic>> GroupCoordinator::commit(const OffsetCommit& commit) {
  TRY(validate(commit));
  std::vector<OutcomesOfTopic> outcomes;
  std::vector<CoordinatorRecord> entries;
  size_t room = runtime_.max_batch_bytes();
  for (const auto& [name, partitions] : commit.topics) {
    auto& results = outcomes.emplace_back(OutcomesOfTopic{name}).partitions;
    for (const auto& asked : partitions) {
      const PartitionName partition{name, asked.index};
      const auto topic = topic_of(partition);
      std::string metadata = asked.committed_metadata.value_or("");
      if (!topic || std::ssize(metadata) > settings_.max_offset_metadata_bytes) {
        results.push_back({asked.index, topic ? ErrorCode::offset_metadata_too_large
                                              : ErrorCode::unknown_topic_or_partition});
        continue;
      }
      results.push_back({asked.index});
      entries.push_back(
          {encode_group_key({commit.group, partition}),
           encode_offset({asked.committed_offset, asked.committed_leader_epoch, std::move(metadata),
                          world_.clock.wall_time(), *topic, commit.retention})});
      // Each key repeats the group's id, so a small request can ask for a great deal.
      const size_t bytes = entries.back().key.size() + entries.back().value->size();
      if (bytes > room) return refuse(ErrorCode::message_too_large);
      room -= bytes;
    }
  }
  if (entries.empty()) return outcomes;
  kafka::BatchOptions options{.producer_id = commit.producer_id,
                              .producer_epoch = commit.producer_epoch};
  options.transactional = commit.producer_id.valid();
  TRY(runtime_.append(std::move(entries), options));
  return outcomes;
}

OffsetFetchResponse::Partition GroupCoordinator::fetch_one(const std::string& id,
                                                           const PartitionName& partition,
                                                           bool require_stable) const {
  const Entry* found = lookup(groups_, id);
  if (!found) return {partition.index};
  // While a transaction holds a newer offset, a consumer must not start from the older one. If the
  // transaction then committed, the consumer would process its records again (KIP-447).
  if (world_.safeguards.sabotaged(Rule::stable_offsets)) require_stable = false;
  if (require_stable && found->offsets.is_pending(partition)) {
    log_event(EventKind::offsets_unstable, id,
              "holds back the offset of {} until a transaction ends", partition.to_string());
    return {.index = partition.index, .error = ErrorCode::unstable_offset_commit};
  }
  const GroupOffsetStore::Logged* logged = lookup(found->offsets.committed(), partition);
  if (!logged || logged->value.topic != topic_of(partition)) return {partition.index};
  return {partition.index, logged->value.offset, logged->value.leader_epoch,
          logged->value.metadata};
}

ApiResult<std::vector<OffsetFetchResponse::Topic>> GroupCoordinator::fetch(
    const kafka::OffsetFetchRequest::Group& asked, bool require_stable) const {
  if (const ConsumerGroup* group = consumer_group(asked.group_id)) {
    const ErrorCode error = group->validate_offset_fetch(asked);
    if (error != ErrorCode::none) return refuse(error);
  }
  std::vector<OffsetFetchResponse::Topic> topics;
  if (asked.topics) {
    // Naming a partition many times must not multiply its metadata.
    std::map<std::string_view, std::set<PartitionIndex>> seen;
    for (const auto& [name, indexes] : *asked.topics) {
      auto& results = topics.emplace_back(OffsetFetchResponse::Topic{name}).partitions;
      std::set<PartitionIndex>& answered = seen[name];
      for (const PartitionIndex index : indexes) {
        if (!answered.insert(index).second) continue;
        results.push_back(fetch_one(asked.group_id, {name, index}, require_stable));
      }
    }
  } else if (const Entry* found = lookup(groups_, asked.group_id)) {
    for (const auto& [partition, logged] : found->offsets.committed()) {
      if (logged.value.topic != topic_of(partition)) continue;
      if (topics.empty() || topics.back().name != partition.topic) {
        topics.push_back({partition.topic});
      }
      topics.back().partitions.push_back(fetch_one(asked.group_id, partition, require_stable));
    }
  }
  return topics;
}

ApiResult<std::vector<OutcomesOfTopic>> GroupCoordinator::delete_offsets(
    const kafka::OffsetDeleteRequest& request) {
  const Entry* found = lookup(groups_, request.group_id);
  if (!found) return refuse(ErrorCode::group_id_not_found);
  // Only of consumers is it known which topics they read.
  if (found->group.state() != Group::State::empty && found->group.protocol_type() != "consumer") {
    return refuse(ErrorCode::non_empty_group);
  }
  const auto subscribed = found->subscriptions();
  std::vector<OutcomesOfTopic> outcomes;
  std::set<PartitionName> deleted;
  for (const auto& [name, partitions] : request.topics) {
    auto& results = outcomes.emplace_back(OutcomesOfTopic{name}).partitions;
    for (const auto& [index] : partitions) {
      ErrorCode error = ErrorCode::none;
      if (!topic_of({name, index})) {
        error = ErrorCode::unknown_topic_or_partition;
      } else if (!subscribed || subscribed->contains(name)) {
        error = ErrorCode::group_subscribed_to_topic;
      } else {
        deleted.insert({name, index});
      }
      results.push_back({index, error});
    }
  }
  std::vector<PartitionName> held = found->offsets.partitions();
  std::erase_if(held, [&](const PartitionName& partition) { return !deleted.contains(partition); });
  TRY(erase_offsets(request.group_id, held));
  return outcomes;
}

// In several batches if need be, since offsets that came one by one may not fit in one.
ApiResult<> GroupCoordinator::erase_offsets(const std::string& id,
                                            const std::vector<PartitionName>& partitions) {
  std::vector<CoordinatorRecord> tombstones;
  size_t bytes = 0;
  for (const PartitionName& partition : partitions) {
    tombstones.push_back({encode_group_key({id, partition})});
    bytes += tombstones.back().key.size();
    if (bytes < runtime_.max_batch_bytes() / 4 && &partition != &partitions.back()) continue;
    TRY(runtime_.append(std::exchange(tombstones, {})));
    bytes = 0;
  }
  return {};
}

// This only frees space: a fetch already passes over them. The next check tries again.
void GroupCoordinator::drop_deleted_topics() {
  for (const auto& [id, found] : groups_) {
    std::vector<PartitionName> orphans;
    for (const auto& [partition, logged] : found.offsets.committed()) {
      // A pending offset may belong to a new topic of that name.
      if (logged.value.topic == topic_of(partition) || found.offsets.is_pending(partition)) {
        continue;
      }
      orphans.push_back(partition);
    }
    if (orphans.empty() || !erase_offsets(id, orphans)) continue;
    log_event(EventKind::offsets_expired, id, "loses {} of deleted topics",
              count_of(orphans.size(), "offset"));
  }
}

// A group with members keeps everything: a quiet partition may go for months without a commit.
void GroupCoordinator::expire() {
  drop_deleted_topics();
  std::vector<std::string> unused;
  for (const auto& [id, found] : groups_) {
    if (!found.vacant()) continue;
    std::vector<PartitionName> expired;
    for (const auto& [partition, logged] : found.offsets.committed()) {
      const Millis idle =
          world_.clock.wall_time() - std::max(logged.value.committed_at, found.emptied_at());
      if (idle.count() < logged.value.retention.value_or(settings_.offsets_retention.count()) ||
          found.offsets.is_pending(partition)) {
        continue;
      }
      expired.push_back(partition);
    }
    if (!expired.empty() && erase_offsets(id, expired)) {
      log_event(EventKind::offsets_expired, id, "loses {} to retention",
                count_of(expired.size(), "offset"));
    }
    if (found.offsets.empty()) unused.push_back(id);
  }
  for (const std::string& id : unused) std::ignore = delete_group(id);
}

}  // namespace highwater
