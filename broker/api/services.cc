#include "broker/api/services.h"

#include "base/lookup.h"

namespace highwater {

void Services::on_partition_changed(PartitionId id) {
  purgatory.on_partition_changed(id);
  transactions.on_partition_changed(id);
  groups.on_partition_changed(id);
}

PartitionId Services::resolve(const std::string& topic, PartitionIndex index) const {
  const TopicId* id = lookup(image().topic_ids(), topic);
  return {id ? *id : TopicId(), index};
}

ApiResult<Leader*> Services::leader(PartitionId id, LeaderEpoch claimed) const {
  ApiResult<Leader*> found = refuse(ErrorCode::not_leader_or_follower);
  if (replicas) found = replicas->leader_for_client(id, claimed);
  if (!found && !image().partition(id)) return refuse(ErrorCode::unknown_topic_or_partition);
  return found;
}

ApiResult<Leader*> Services::same_leader(PartitionId id, LeaderEpoch epoch) const {
  auto found = leader(id);
  if (found && (*found)->epoch() != epoch) return refuse(ErrorCode::not_leader_or_follower);
  return found;
}

std::optional<kafka::BrokerEndpoint> Services::endpoint(NodeId broker, const Call& call) const {
  const BrokerState* state = image().broker(broker);
  const Address* address = state ? lookup(state->listeners, call.listener()) : nullptr;
  if (!address) return std::nullopt;
  return kafka::BrokerEndpoint{broker, address->host, address->port};
}

std::optional<kafka::CurrentLeader> Services::redirect(
    PartitionId id, ErrorCode error, const Call& call,
    std::vector<kafka::BrokerEndpoint>& endpoints) const {
  if (error != ErrorCode::not_leader_or_follower && error != ErrorCode::fenced_leader_epoch)
    return {};
  const PartitionState* state = image().partition(id);
  const auto address = state ? endpoint(state->leader, call) : std::nullopt;
  if (!address) return {};
  if (std::ranges::count(endpoints, state->leader, &kafka::BrokerEndpoint::id) == 0) {
    endpoints.push_back(*address);
  }
  return kafka::CurrentLeader{state->leader, state->leader_epoch};
}

void Services::forward(Call& call, std::vector<ApiResult<pb::ControllerRequest>> requests,
                       Duration timeout, Callback<const std::vector<ApiResult<>>&> done) const {
  struct Gathering {
    std::vector<ApiResult<>> results;
    size_t missing;
    Callback<const std::vector<ApiResult<>>&> done;
  };
  if (requests.empty()) return done({});
  const auto gathering = std::make_shared<Gathering>(
      Gathering{std::vector<ApiResult<>>(requests.size()), requests.size(), std::move(done)});
  for (size_t i = 0; i < requests.size(); ++i) {
    auto gather = [gathering, i](const auto& result) {
      if (!result) gathering->results[i] = std::unexpected(result.error());
      if (--gathering->missing == 0) gathering->done(gathering->results);
    };
    if (!requests[i]) {
      gather(requests[i]);
      continue;
    }
    // Some clients send a timeout of zero, and still expect to be told the result.
    controller.send_request(std::move(*requests[i]), timeout > Duration::zero() ? timeout : 5s,
                            call.lifetime.guard(gather));
  }
}

// The first client waits for the topic. Refusing would cost it a back-off of up to a second.
void Services::need_internal_topic(Call& call, std::string_view topic,
                                   Callback<const ApiResult<>&> done) const {
  if (image().topic(std::string(topic))) return done({});
  forward(call, {internal_topic_creation(settings, topic)}, 3s,
          [done = std::move(done)](const auto& results) mutable { done(results.front()); });
}

}  // namespace highwater
