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

// A cluster that fails its test if an invariant broke, and then prints what happened.
struct Story : SimCluster {
  using SimCluster::SimCluster;

  ~Story() {
    checker.check_all();
    EXPECT_EQ(violated(), expected_violation);
    if (!testing::Test::HasFailure()) return;
    for (const Trace::Line& line : trace.lines()) std::puts(line.to_string().c_str());
  }

  bool commit(PartitionId id, std::string value) {
    return await(produce(id, std::move(value))).acknowledged();
  }

  bool await_isr(PartitionId id, const NodeSet& isr) {
    const bool reached = run_until([&] { return state(id).isr == isr; });
    run_for(20ms);  // For the brokers to hear of it.
    return reached;
  }

  std::string expected_violation;
};

}  // namespace highwater::sim
