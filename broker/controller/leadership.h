#pragma once

// The controller's decisions about each partition's replicas, leader and ISR.

#include <map>

#include "base/node_settings.h"
#include "base/world.h"
#include "broker/controller/election.h"
#include "broker/controller/recovery.h"
#include "broker/metadata/draft.h"
#include "proto/controller.pb.h"
#include "proto/kafka/error_code.h"

namespace highwater {

class Leadership {
 public:
  Leadership(World& world, const NodeSettings& settings, Draft& draft)
      : world_(world), settings_(settings), draft_(draft) {}

  // Brings partitions in line with which brokers are live and with their topic's settings.
  void settle_all(NodeId distrusted = kNoNode);
  void settle_topic(TopicId topic);

  void on_proposal(NodeId from, const pb::IsrProposal& proposal);
  void on_candidate_log(const BrokerState& from, const pb::CandidateLog& log);
  void continue_recoveries();
  void prefer_first_replicas();

  // An operator's requests.
  Outcome<> elect_on_request(const pb::ElectLeader& request);
  Outcome<> reassign(const pb::Reassign& request);

 private:
  TopicSettings topic_settings(TopicId topic) const;
  void settle(PartitionState next);
  ElectionOptions election_options(const PartitionState& partition, bool unclean_allowed);
  Outcome<> elect_preferred(PartitionState next);
  Outcome<> elect_uncleanly(PartitionState next);
  void move_on(PartitionState& next);
  std::optional<std::string> objection(const PartitionState& partition,
                                       const pb::IsrProposal& proposal) const;
  void hold(PartitionState& next, const Election& election);
  void write(PartitionState next, std::string_view why);

  World& world_;
  const NodeSettings& settings_;
  Draft& draft_;
  std::map<PartitionId, Recovery> recoveries_;
};

}  // namespace highwater
