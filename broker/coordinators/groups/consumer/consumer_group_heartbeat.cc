// What changes a group: heartbeats, and their absence.

#include <algorithm>
#include <ranges>

#include "base/lookup.h"
#include "base/plural.h"
#include "base/strings.h"
#include "broker/coordinators/groups/consumer/assignors.h"
#include "broker/coordinators/groups/consumer/consumer_group.h"

namespace highwater {
namespace {

// A heartbeat carries only what has changed.
MemberMetadata updated(MemberMetadata member, const ConsumerGroup::Request& request,
                       const HeartbeatContext& context) {
  member.client_id = context.client_id;
  member.client_host = context.client_host;
  if (request.instance_id) member.instance_id = request.instance_id;
  if (request.rack_id) member.rack_id = request.rack_id;
  if (request.rebalance_timeout != -1ms) member.rebalance_timeout = request.rebalance_timeout;
  if (request.server_assignor) member.assignor = request.server_assignor;
  if (const auto& names = request.subscribed_topic_names) {
    const std::set<std::string> sorted(names->begin(), names->end());
    member.topics.assign(sorted.begin(), sorted.end());
  }
  if (const auto& pattern = request.subscribed_topic_regex) {
    member.pattern = pattern->empty() ? std::nullopt : pattern;
  }
  return member;
}

// A member sends everything when it may have missed a response.
bool is_full(const ConsumerGroup::Request& request) {
  return request.rebalance_timeout != -1ms && request.owned &&
         (request.subscribed_topic_names || request.subscribed_topic_regex);
}

// Those of `partitions` that are not among `others`, for the log. Empty if there are none.
std::string list_difference(const MemberAssignment::Partitions& partitions,
                            const MemberAssignment::Partitions& others, const Image& image) {
  constexpr size_t kMaxListed = 8;
  std::vector<std::string> names;
  for (const auto& [id, epoch] : partitions) {
    if (others.contains(id) || !image.topic(id.topic)) continue;
    names.push_back(names.size() < kMaxListed ? image.name_of(id).to_string() : "and more");
    if (names.size() > kMaxListed) break;
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

ApiResult<ConsumerGroup::Response> ConsumerGroup::heartbeat(const Request& request,
                                                            HeartbeatContext context) {
  if (request.member_epoch < 0) return leave(request);
  const std::string& id = request.member_id;
  TRY(admit(request));
  if (Member* known = lookup(members_, id)) known->last_heard = host_.clock.now();
  TRY(update_member(request, context));
  if (context.matches) subscriptions_.set_matches(std::move(*context.matches));
  TRY(update_target(context.metadata_index));

  const MemberAssignment& assignment = members_.at(id).assignment;
  const MemberAssignment before = assignment;
  TRY(reconcile(id, request.owned));
  if (assignment != before) log_progress(id, before);

  Response response{.member_id = id,
                    .member_epoch = assignment.epoch,
                    .heartbeat_interval = host_.settings.heartbeat_interval};
  // librdkafka waits for a response for only one interval, and never asks again for an assignment
  // that it has missed. A trial that delays a revocation causes that, and so does a busy machine if
  // the interval is below Kafka's.
  const bool repeats = !assignment.revoking.empty() ||
                       response.heartbeat_interval < ConsumerGroupSettings().heartbeat_interval;
  if (repeats || is_full(request) || assignment.assigned != before.assigned) {
    response.assignment = Response::Assignment{by_topic(std::views::keys(assignment.assigned))};
  }
  return response;
}

// Two processes with one instance id would both read its partitions, so only one member id is good
// for it at a time (KIP-345).
ApiResult<std::string> ConsumerGroup::identify(const MemberClaim& claim) const {
  if (!claim.instance_id) {
    if (members_.contains(claim.member_id)) return claim.member_id;
    return refuse(ErrorCode::unknown_member_id, "The group has no member {}.",
                  in_quotes(claim.member_id));
  }
  const std::string* holder = lookup(static_members_, *claim.instance_id);
  if (!holder) {
    return refuse(ErrorCode::unknown_member_id, "The group has no member with the instance id {}.",
                  in_quotes(*claim.instance_id));
  }
  if (!claim.member_id.empty() && *holder != claim.member_id) {
    return refuse(ErrorCode::fenced_instance_id, "Another member now has the instance id {}.",
                  in_quotes(*claim.instance_id));
  }
  return *holder;
}

ApiResult<> ConsumerGroup::admit(const Request& request) {
  const auto& instance = request.instance_id;
  if (request.member_epoch != kafka::kJoinGroupEpoch) {
    TRY(identify({request.member_id, instance}));
    const MemberAssignment& current = members_.at(request.member_id).assignment;
    if (is_valid_epoch(current, request.member_epoch, request.owned)) return {};
    host_.log(EventKind::member_fenced,
              fmt::format("fences {}, which claims epoch {} and is in epoch {}",
                          in_quotes(request.member_id), request.member_epoch, current.epoch));
    return refuse(
        ErrorCode::fenced_member_epoch,
        "The member's epoch is {}, not {}. It must give up its partitions and join again.",
        current.epoch, request.member_epoch);
  }
  // One that joins again was fenced or has missed a response. It owns nothing, whatever its epoch.
  if (const Member* known = lookup(members_, request.member_id)) {
    if (!instance || instance == known->metadata.instance_id) return {};
    return refuse(ErrorCode::invalid_request, "A member cannot change its instance id.");
  }
  if (const std::string* holder = instance ? lookup(static_members_, *instance) : nullptr) {
    return replace(std::string(*holder), request.member_id);
  }
  if (std::ssize(members_) < host_.settings.max_size) return {};
  return refuse(ErrorCode::group_max_size_reached,
                "The group has {}, which is group.consumer.max.size.",
                count_of(members_.size(), "member"));
}

// A static member that has restarted takes over its partitions under its new member id, and no
// other member notices. The earlier process must have said that it is gone, or it may still read.
ApiResult<> ConsumerGroup::replace(const std::string& earlier, const std::string& id) {
  const Member& member = members_.at(earlier);
  if (member.assignment.epoch != kafka::kStaticLeaveEpoch) {
    return refuse(ErrorCode::unreleased_instance_id,
                  "The member with the instance id {} has not left, nor has its session ended.",
                  in_quotes(*member.metadata.instance_id));
  }
  Records records = {{key(ConsumerRecordType::member, id), encode_value(member.metadata)},
                     {key(ConsumerRecordType::target, id), encode_value(member.target)},
                     {key(ConsumerRecordType::assignment, id),
                      encode_value(MemberAssignment{.assigned = member.assignment.assigned})}};
  std::ranges::move(tombstones(earlier), std::back_inserter(records));
  TRY(host_.append(std::move(records)));
  host_.log(EventKind::member_replaced,
            fmt::format("gives the place of {} to {}", in_quotes(earlier), in_quotes(id)));
  return {};
}

ApiResult<> ConsumerGroup::update_member(const Request& request, const HeartbeatContext& context) {
  const std::string& id = request.member_id;
  const Member* known = lookup(members_, id);
  const MemberMetadata nothing;
  const MemberMetadata& before = known ? known->metadata : nothing;
  const MemberMetadata after = updated(before, request, context);
  if (after == before) return {};

  Records records = {{key(ConsumerRecordType::member, id), encode_value(after)}};
  if (!known) {
    TRY(raise_epoch(std::move(records), fmt::format("{} joined", in_quotes(id))));
    members_.at(id).last_heard = host_.clock.now();
    return {};
  }
  if (after.topics == before.topics && after.pattern == before.pattern &&
      after.assignor == before.assignor) {
    return host_.append(std::move(records));
  }
  next_assignment_ = host_.clock.now();  // It must not be left with topics that it has dropped.
  return raise_epoch(std::move(records), fmt::format("{} changed its subscription", in_quotes(id)));
}

// The cause is in the same batch, or a successor might know of it and never assign for it.
ApiResult<> ConsumerGroup::raise_epoch(Records cause, const std::string& reason) {
  const GroupEpoch next{epoch_.epoch + 1, host_.clock.wall_time()};
  cause.push_back({key(ConsumerRecordType::group), encode_value(next)});
  TRY(host_.append(std::move(cause)));
  host_.log(EventKind::group_rebalancing,
            fmt::format("rebalances in epoch {}, because {}", next.epoch, reason));
  return {};
}

ApiResult<> ConsumerGroup::update_target(LogIndex metadata_index) {
  // A pattern that is not matched yet would look like one that matches nothing.
  if (!subscriptions_.known()) return {};
  const uint64_t topics_hash = subscriptions_.hash(host_.image, metadata_index);
  if (target_epoch_.epoch == epoch_.epoch) {
    if (target_epoch_.topics_hash == topics_hash) return {};
    TRY(raise_epoch({}, "its topics have changed"));
  }
  if (host_.clock.now() < next_assignment_) return {};

  AssignorInput input;
  for (const auto& [id, member] : members_) {
    input.members.push_back({id, member.metadata.instance_id,
                             subscriptions_.topics_of(member.metadata, host_.image),
                             member.target});
    for (const TopicId topic : input.members.back().topics) input.partition_counts[topic] = 0;
  }
  for (auto& [topic, count] : input.partition_counts) {
    count = static_cast<int32_t>(host_.image.partitions_of(topic).size());
  }
  const TargetAssignment targets =
      assignor() == "range" ? assign_range(input) : assign_uniform(input);

  Records records;
  for (size_t i = 0; i < targets.size(); ++i) {
    const AssignorInput::Member& member = input.members[i];
    if (targets[i] == member.target) continue;
    records.push_back({key(ConsumerRecordType::target, member.id), encode_value(targets[i])});
  }
  records.push_back({key(ConsumerRecordType::target_epoch),
                     encode_value(TargetEpoch{epoch_.epoch, topics_hash})});
  next_assignment_ = host_.clock.now() + host_.settings.assignment_interval;
  return host_.append(std::move(records));
}

ApiResult<> ConsumerGroup::reconcile(const std::string& id, const OwnedPartitions& owned) {
  Member& member = members_.at(id);
  const MemberAssignment next = Reconciliation{member.assignment,   owned, member.target,
                                               target_epoch_.epoch, held_, host_.safeguards}
                                    .next();
  if (next == member.assignment) return {};
  TRY(host_.append({{key(ConsumerRecordType::assignment, id), encode_value(next)}}));
  member.revoking_since = host_.clock.now();
  return {};
}

void ConsumerGroup::log_progress(const std::string& id, const MemberAssignment& before) const {
  const MemberAssignment& after = members_.at(id).assignment;
  const std::string taken = list_difference(after.revoking, before.revoking, host_.image);
  if (!taken.empty()) {
    host_.log(EventKind::member_revoking,
              fmt::format("tells {} to revoke {}", in_quotes(id), taken));
  }
  const std::string given = list_difference(after.assigned, before.assigned, host_.image);
  if (!given.empty()) {
    host_.log(EventKind::member_assigned,
              fmt::format("assigns {} to {} in epoch {}", given, in_quotes(id), after.epoch));
  }
  if (state() == State::stable) {
    host_.log(EventKind::group_stable,
              fmt::format("is stable in epoch {}, with {} under {}", epoch_.epoch,
                          count_of(members_.size(), "member"), in_quotes(assignor())));
  }
}

// A static member that will be back keeps its partitions, unread, until its session ends. Those
// that it had to revoke are free at once.
ApiResult<ConsumerGroup::Response> ConsumerGroup::leave(const Request& request) {
  const auto id = identify({request.member_id, request.instance_id});
  TRY(id);
  if (request.member_epoch == kafka::kStaticLeaveEpoch) {
    const MemberAssignment away{.epoch = kafka::kStaticLeaveEpoch,
                                .assigned = members_.at(*id).assignment.assigned};
    TRY(host_.append({{key(ConsumerRecordType::assignment, *id), encode_value(away)}}));
  } else {
    TRY(remove(*id, "left"));
  }
  return Response{.member_id = *id, .member_epoch = request.member_epoch};
}

ApiResult<> ConsumerGroup::expel(const kafka::LeaveGroupRequest::Member& leaving) {
  const auto id = identify({leaving.member_id, leaving.group_instance_id});
  TRY(id);
  return remove(*id, "was told to leave");
}

ApiResult<> ConsumerGroup::remove(const std::string& id, std::string_view reason) {
  TRY(raise_epoch(tombstones(id), fmt::format("{} {}", in_quotes(id), reason)));
  if (members_.empty()) {
    host_.log(EventKind::group_emptied, fmt::format("is empty in epoch {}", epoch_.epoch));
  }
  return {};
}

// A member whose application hangs may go on sending heartbeats, and would hold the partitions that
// it must revoke for ever.
ApiResult<> ConsumerGroup::on_timer() {
  const Instant now = host_.clock.now();
  std::map<std::string, std::string_view> expired;
  for (const auto& [id, member] : members_) {
    if (member.last_heard + host_.settings.session_timeout <= now) {
      expired[id] = "was silent for its session timeout";
    } else if (member.revocation_deadline() <= now) {
      expired[id] = "did not revoke its partitions within its rebalance timeout";
    }
  }
  for (const auto& [id, fault] : expired) {
    TRY(remove(id, "was dropped"));
    host_.log(EventKind::member_expired, fmt::format("drops {}, which {}", in_quotes(id), fault));
  }
  return {};
}

std::optional<Instant> ConsumerGroup::next_deadline() const {
  if (members_.empty()) return std::nullopt;
  Instant next = Instant::max();
  for (const auto& [id, member] : members_) {
    const Instant session_ends = member.last_heard + host_.settings.session_timeout;
    next = std::min({next, session_ends, member.revocation_deadline()});
  }
  return next;
}

}  // namespace highwater
