#pragma once

// What the scripted stories share.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "testbed/sim/cluster.h"
#include "testbed/sim/requests.h"

namespace highwater {

inline void PrintTo(const NodeSet& nodes, std::ostream* out) { *out << nodes.to_string(); }
inline void PrintTo(ErrorCode code, std::ostream* out) { *out << name_of(code); }
template <class Tag, class Integer>
void PrintTo(Number<Tag, Integer> number, std::ostream* out) {
  *out << number.value;
}

}  // namespace highwater

namespace highwater::sim {

using testing::ElementsAre;
using testing::IsEmpty;

inline NodeSet nodes(std::initializer_list<int> ids) {
  return NodeSet(std::vector<NodeId>(ids.begin(), ids.end()));
}

// A batch of the one idempotent producer that most stories need.
inline kafka::BatchOptions with_sequence(int32_t sequence, int16_t epoch = 0) {
  return {.producer_id = ProducerId(7),
          .producer_epoch = ProducerEpoch(epoch),
          .base_sequence = sequence};
}

// A cluster that fails its test if an invariant broke, and then prints what happened.
struct Story : SimCluster {
  using SimCluster::SimCluster;

  ~Story() {
    checker.check_all();
    EXPECT_EQ(violated(), expected_violation);
    if (!testing::Test::HasFailure()) return;
    for (const Trace::Line& line : trace.lines()) std::puts(line.to_string().c_str());
  }

  bool commit(PartitionId id, std::string value, const kafka::BatchOptions& producer = {}) {
    return await(produce(id, std::move(value), Acks::all, producer)).acknowledged();
  }

  bool await_isr(PartitionId id, const NodeSet& isr) {
    const bool reached = run_until([&] { return state(id).isr == isr; });
    run_for(20ms);  // For the brokers to hear of it.
    return reached;
  }

  bool await_leader(PartitionId id, int broker) {
    const bool reached = run_until([&] { return state(id).leader == NodeId(broker); });
    run_for(20ms);
    return reached;
  }

  // An operator asks for an election in every partition that could use one.
  void elect(kafka::ElectionType type) {
    ASSERT_TRUE(call(any_ready_broker(), kafka::ElectLeadersRequest{.election_type = type}));
  }

  // Asks the leader for the end offset. None if it refuses to say.
  Offset latest_offset(PartitionId id) {
    const PartitionState asked = state(id);
    const Offset floor = checker.latest_offset(id);
    const auto response = call(asked.leader, offset_request(checker.image().name_of(id), kNoEpoch,
                                                            kafka::ListOffsetsRequest::kLatest));
    if (only_partition(response.value()).error != ErrorCode::none) return kNoOffset;
    const Offset offset = only_partition(*response).offset;
    checker.on_latest_offset(id, asked.leader, asked.leader_epoch, floor, offset);
    return offset;
  }

  std::string expected_violation;
};

}  // namespace highwater::sim
