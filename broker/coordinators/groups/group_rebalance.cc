// The two rounds of a rebalance: all members join, and then all sync with the leader's assignment.

#include <algorithm>

#include "base/check.h"
#include "base/lookup.h"
#include "base/plural.h"
#include "base/strings.h"
#include "broker/coordinators/groups/group.h"

namespace highwater {
namespace {

constexpr size_t kMaxProtocols = 32;
constexpr int16_t kFirstJoinThatTakesAnId = 4;
constexpr int16_t kFirstJoinThatSkipsAssignment = 9;

}  // namespace

GroupEffects Group::join(RequestId request_id, const kafka::JoinGroupRequest& request,
                         const JoinContext& context, Instant now) {
  const ErrorCode error = try_join(request_id, request, context, now);
  if (error != ErrorCode::none) {
    const bool is_new = error == ErrorCode::member_id_required;
    const std::string& id = is_new ? context.new_member_id : request.member_id;
    effects_.joins.push_back({request_id, {.error = error, .member_id = id}});
  }
  return take_effects(now);
}

ErrorCode Group::try_join(RequestId request_id, const kafka::JoinGroupRequest& request,
                          const JoinContext& context, Instant now) {
  if (request.session_timeout < settings_.min_session_timeout ||
      request.session_timeout > settings_.max_session_timeout) {
    return ErrorCode::invalid_session_timeout;
  }
  const auto& instance = request.group_instance_id;
  const bool is_new = request.member_id.empty();
  const bool pending = !instance && pending_members_.contains(request.member_id);
  if (!is_new && !pending) {
    const ErrorCode error = identify({request.member_id, instance});
    if (error != ErrorCode::none) return error;
  }
  const auto shared = [&](const auto& protocol) { return all_support(protocol.name); };
  if (request.protocol_type.empty() || request.protocols.size() > kMaxProtocols ||
      (!members_.empty() && request.protocol_type != protocol_type_) ||
      std::ranges::none_of(request.protocols, shared)) {
    return ErrorCode::inconsistent_group_protocol;
  }

  if (!is_new && !pending) {
    rejoin(request_id, request, context, now);
    return ErrorCode::none;
  }
  if (instance && static_members_.contains(*instance)) {
    replace(request_id, request, context, now);
    return ErrorCode::none;
  }
  if (is_new && std::ssize(members_) + std::ssize(pending_members_) >= settings_.max_size) {
    return ErrorCode::group_max_size_reached;
  }
  // A new member is given its id, and must join again with it (KIP-394). Otherwise each retry of
  // its JoinGroup would add another member that never answers.
  if (is_new && !instance && context.version >= kFirstJoinThatTakesAnId) {
    pending_members_[context.new_member_id] = now + request.session_timeout;
    return ErrorCode::member_id_required;
  }

  const std::string& id = is_new ? context.new_member_id : request.member_id;
  const bool initial = state_ == State::empty || initial_delay_ends_;
  pending_members_.erase(id);
  if (members_.empty()) leader_ = id;
  protocol_type_ = request.protocol_type;
  members_[id].instance_id = instance;
  update(id, request_id, request, context);
  if (instance) store_static_member(id);
  rebalance(fmt::format("{} joined", in_quotes(id)), now);
  if (initial) {
    initial_delay_ends_ = std::min(now + settings_.initial_rebalance_delay, *phase_deadline_);
  }
  return ErrorCode::none;
}

bool Group::all_support(const std::string& protocol) const {
  return std::ranges::all_of(
      members_, [&](const auto& member) { return member.second.metadata(protocol) != nullptr; });
}

// Each member votes for its favourite among those that all support. `try_join` sees to it
// that there is at least one.
std::string Group::choose_protocol() const {
  std::map<std::string, int> votes;
  for (const auto& protocol : members_.begin()->second.protocols) {
    if (all_support(protocol.name)) votes[protocol.name] = 0;
  }
  for (const auto& [id, member] : members_) {
    const auto favourite = std::ranges::find_if(
        member.protocols, [&](const auto& protocol) { return votes.contains(protocol.name); });
    CHECK(favourite != member.protocols.end());
    ++votes[favourite->name];
  }
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

// A client that joins again has given up on its earlier request, as when its connection closed.
void Group::update(const std::string& id, RequestId request_id,
                   const kafka::JoinGroupRequest& request, const JoinContext& context) {
  fail_waiting_requests(id, ErrorCode::rebalance_in_progress);
  Member& member = members_.at(id);
  member.client_id = context.client_id;
  member.client_host = context.client_host;
  member.session_timeout = request.session_timeout;
  member.rebalance_timeout =
      request.rebalance_timeout < 0ms ? request.session_timeout : request.rebalance_timeout;
  member.protocols = request.protocols;
  for (auto& protocol : member.protocols) protocol.metadata = detached(protocol.metadata);
  member.joining = request_id;
}

// A leader joins a stable group to have it assigned anew, as when a topic has grown. Anyone else
// who brings nothing new has only missed an answer.
void Group::rejoin(RequestId request_id, const kafka::JoinGroupRequest& request,
                   const JoinContext& context, Instant now) {
  const std::string& id = request.member_id;
  const bool changed = members_.at(id).protocols != request.protocols;
  update(id, request_id, request, context);
  if (state_ == State::preparing_rebalance) return;
  if (changed || (state_ == State::stable && id == leader_)) {
    rebalance(fmt::format("{} asked for it{}", in_quotes(id),
                          request.reason ? ": " + in_quotes(*request.reason) : ""),
              now);
  } else {
    answer_join(id, now);
  }
}

// A static member that has restarted keeps its assignment, under a new member id (KIP-345).
void Group::replace(RequestId request_id, const kafka::JoinGroupRequest& request,
                    const JoinContext& context, Instant now) {
  const std::string& id = context.new_member_id;
  const std::string earlier = static_members_.at(*request.group_instance_id);
  fail_waiting_requests(earlier, ErrorCode::fenced_instance_id);
  auto entry = members_.extract(earlier);
  entry.key() = id;
  members_.insert(std::move(entry));
  if (leader_ == earlier) leader_ = id;
  update(id, request_id, request, context);
  store_static_member(id);
  effects_.events.emplace_back(
      EventKind::member_replaced,
      fmt::format("fences {}, whose place {} takes", in_quotes(earlier), in_quotes(id)));

  // While the group syncs, the leader may already be assigning to the earlier id.
  if (state_ != State::stable || choose_protocol() != protocol_) {
    return rebalance(fmt::format("{} restarted", in_quotes(*request.group_instance_id)), now);
  }
  store();
  kafka::JoinGroupResponse& response = answer_join(id, now);
  if (id != leader_) return;
  // A stable group takes no new assignment, so the leader must not make one (KIP-814).
  if (context.version >= kFirstJoinThatSkipsAssignment) {
    response.skip_assignment = true;
  } else {
    response.leader = earlier;
    response.members.clear();
  }
}

// The new member id is stored even in the middle of a rebalance. A new coordinator that knew only
// the earlier one would fence the wrong process.
void Group::store_static_member(const std::string& id) {
  const auto& instance = members_.at(id).instance_id;
  static_members_[*instance] = id;
  const auto stored = std::ranges::find(stored_.members, instance, &StoredMember::instance_id);
  if (stored == stored_.members.end()) return;
  if (stored_.leader == stored->id) stored_.leader = id;
  stored->id = id;
  effects_.store = true;
}

Instant Group::rebalance_deadline(Instant now) const {
  Millis longest = 0ms;
  for (const auto& [id, member] : members_) longest = std::max(longest, member.rebalance_timeout);
  return now + longest;
}

// Members learn of it from their next heartbeat.
void Group::rebalance(const std::string& reason, Instant now) {
  if (std::exchange(state_, State::preparing_rebalance) == State::preparing_rebalance) return;
  for (auto& [id, member] : members_) {
    if (member.syncing) answer_sync(member, ErrorCode::rebalance_in_progress, now);
    member.owes_sync = false;
  }
  phase_deadline_ = rebalance_deadline(now);
  effects_.events.emplace_back(
      EventKind::group_rebalancing,
      fmt::format("rebalances after generation {}, because {}", generation_, reason));
}

GroupEffects Group::take_effects(Instant now) {
  if (state_ == State::preparing_rebalance) finish_joining_if_due(now);
  return std::exchange(effects_, {});
}

void Group::finish_joining_if_due(Instant now) {
  if (initial_delay_ends_ && now < *initial_delay_ends_ && !members_.empty()) return;
  initial_delay_ends_.reset();
  const auto has_joined = [](const auto& member) { return member.second.joining.has_value(); };
  if (now < *phase_deadline_) {
    if (!std::ranges::all_of(members_, has_joined)) return;
    if (!pending_members_.empty() && !members_.empty()) return;
  }
  // A static member keeps its place for as long as its session lasts.
  expire_if("did not join within the rebalance timeout", now,
            [](const Member& member) { return !member.joining && !member.instance_id; });
  const auto joined = std::ranges::find_if(members_, has_joined);
  if (joined == members_.end() && !members_.empty()) {
    phase_deadline_ = std::max(rebalance_deadline(now), now + settings_.min_session_timeout);
    return;
  }
  if (const Member* leader = lookup(members_, leader_); !leader || !leader->joining) {
    leader_ = members_.empty() ? "" : joined->first;
  }
  begin_generation(now);
}

void Group::begin_generation(Instant now) {
  ++generation_;
  if (members_.empty()) {
    state_ = State::empty;
    protocol_.clear();
    phase_deadline_.reset();
    effects_.events.emplace_back(EventKind::group_emptied,
                                 fmt::format("is empty in generation {}", generation_));
    return store();
  }
  state_ = State::completing_rebalance;
  protocol_ = choose_protocol();
  phase_deadline_ = rebalance_deadline(now);
  for (auto& [id, member] : members_) {
    member.owes_sync = member.joining.has_value();
    if (member.joining) answer_join(id, now);
  }
}

kafka::JoinGroupResponse& Group::answer_join(const std::string& id, Instant now) {
  kafka::JoinGroupResponse response{.generation = generation_,
                                    .protocol_type = protocol_type_,
                                    .protocol_name = protocol_,
                                    .leader = leader_,
                                    .member_id = id};
  if (id == leader_) {
    for (const auto& [other, member] : members_) {
      response.members.push_back({other, member.instance_id, *member.metadata(protocol_)});
    }
  }
  Member& member = members_.at(id);
  member.last_heard = now;
  return effects_.joins.emplace_back(*std::exchange(member.joining, {}), std::move(response))
      .second;
}

GroupEffects Group::sync(RequestId request_id, const kafka::SyncGroupRequest& request,
                         Instant now) {
  ErrorCode error =
      heartbeat({request.member_id, request.group_instance_id, request.generation}, now);
  if (error == ErrorCode::none &&
      (request.protocol_type.value_or(protocol_type_) != protocol_type_ ||
       request.protocol_name.value_or(protocol_) != protocol_)) {
    error = ErrorCode::inconsistent_group_protocol;
  }
  if (error != ErrorCode::none) {
    effects_.syncs.push_back({request_id, {.error = error}});
    return take_effects(now);
  }
  fail_waiting_requests(request.member_id, ErrorCode::rebalance_in_progress);
  Member& member = members_.at(request.member_id);
  member.syncing = request_id;
  member.owes_sync = false;
  if (state_ == State::stable) {
    answer_sync(member, ErrorCode::none, now);
  } else if (request.member_id == leader_) {
    assign(request.assignments, now);
  }
  return take_effects(now);
}

void Group::assign(const std::vector<kafka::SyncGroupRequest::Assignment>& assignments,
                   Instant now) {
  for (auto& [id, member] : members_) member.assignment = {};
  for (const auto& [id, assignment] : assignments) {
    if (Member* member = lookup(members_, id)) member->assignment = detached(assignment);
  }
  state_ = State::stable;
  store();
  for (auto& [id, member] : members_) {
    if (member.syncing) answer_sync(member, ErrorCode::none, now);
  }
  effects_.events.emplace_back(
      EventKind::group_stable,
      fmt::format("is stable in generation {}, with {} under {}", generation_,
                  count_of(members_.size(), "member"), in_quotes(protocol_)));
}

void Group::answer_sync(Member& member, ErrorCode error, Instant now) {
  kafka::SyncGroupResponse response{.error = error};
  if (error == ErrorCode::none) {
    response = {.protocol_type = protocol_type_,
                .protocol_name = protocol_,
                .assignment = member.assignment};
  }
  member.last_heard = now;
  effects_.syncs.emplace_back(*std::exchange(member.syncing, {}), std::move(response));
}

void Group::store() {
  stored_ = {.protocol_type = protocol_type_, .generation = generation_};
  if (!members_.empty()) {
    stored_.protocol = protocol_;
    stored_.leader = leader_;
  }
  for (const auto& [id, member] : members_) {
    stored_.members.push_back({id, member.instance_id, member.client_id, member.client_host,
                               member.rebalance_timeout, member.session_timeout,
                               *member.metadata(protocol_), member.assignment});
  }
  effects_.store = true;
}

}  // namespace highwater
