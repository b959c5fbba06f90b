#pragma once

// What a request's handler may use of its broker.

#include "broker/api/call.h"
#include "broker/api/producer_ids.h"
#include "broker/api/tally.h"
#include "broker/api/time_share.h"
#include "broker/replication/replicas.h"
#include "proto/kafka/messages/common.h"

namespace highwater {

class GroupCoordinator;

struct Services {
  World& world;
  const NodeSettings& settings;
  ControllerLink& controller;
  const storage::LogDirectory& directory;
  std::optional<Replicas>& replicas;  // None while the broker is between two lives.
  Tally tally;
  TimeShare time_share{world.clock};
  Waits waits{world.clock};
  ProducerIds producer_ids{controller};
  // TxnOffsetCommit and Produce write to a transaction through `Call::admit`.
  Transactions transactions{world, settings, controller, replicas,
                            [this](auto taker) { producer_ids.take(std::move(taker)); }};
  Coordinators<GroupCoordinator> groups{
      world,         settings,
      controller,    replicas,
      kOffsetsTopic, [this](Journal& journal) { return make_group_coordinator(journal); }};

  const Image& image() const { return controller.image(); }

  // A partition's role, lease or high watermark may have changed.
  void on_news(PartitionId id);
  void on_topics_deleted();
  std::unique_ptr<Coordinator> make_group_coordinator(Journal& journal);

  // Holds no topic id if there is no such topic.
  PartitionId resolve(const std::string& topic, PartitionIndex index) const;
  Outcome<Leader*> leader(PartitionId id, LeaderEpoch claimed = kNoEpoch) const;

  // The leader that a request began with. Under another, its records may have been cut.
  Outcome<Leader*> same_leader(PartitionId id, LeaderEpoch epoch) const;

  std::optional<kafka::BrokerEndpoint> endpoint(NodeId broker, const Call& call) const;

  // Where to turn after this error, if that is known. Adds that broker to the endpoints.
  std::optional<kafka::CurrentLeader> redirect(PartitionId id, ErrorCode error, const Call& call,
                                               std::vector<kafka::BrokerEndpoint>& endpoints) const;

  // Passes each request that is not already refused to the controller, and gives all the outcomes.
  void forward(Call& call, std::vector<Outcome<pb::ControllerRequest>> requests, Duration timeout,
               Callback<const std::vector<Outcome<>>&> done) const;

  // Creates the topic unless it exists. Another client may be first, so look even after a failure.
  void need_internal_topic(Call& call, std::string_view topic,
                           Callback<const Outcome<>&> done) const;
};

// Fills in the error fields of one item of a response.
void report(auto& item, const Refusal& refusal) {
  item.error = refusal.code;
  if constexpr (requires { item.error_message; }) {
    if (!refusal.message.empty()) item.error_message = refusal.message;
  }
}

void report(auto& item, const Outcome<>& outcome) {
  if (!outcome) report(item, outcome.error());
}

}  // namespace highwater
