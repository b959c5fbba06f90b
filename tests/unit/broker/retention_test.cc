// Only a leader that knows itself to be the leader decides what retention deletes.

#include "tests/unit/broker/story.h"

namespace highwater::sim {
namespace {

ClusterOptions checking_often() {
  return {.configure = [](NodeSettings& node) { node.retention_check_interval = 100ms; }};
}

// Lets that broker lead, and gives what it then serves.
std::vector<std::string> read_from(Story& cluster, PartitionId id, int broker) {
  cluster.fault("heal");
  EXPECT_TRUE(cluster.await_isr(id, nodes({1, 2, 3})));
  while (cluster.state(id).leader != NodeId(broker)) {
    cluster.fault(fmt::format("stop {}", cluster.state(id).leader));
    cluster.run_for(1s);
  }
  return cluster.read_all(id);
}

TEST(Retention, IsNotAppliedByAFollowerWhoseClockIsAhead) {
  Story cluster(checking_often());
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));

  cluster.fault("clock 2 --by 192h --for 2s");
  cluster.run_for(3s);

  EXPECT_THAT(read_from(cluster, orders, 2), ElementsAre("a"));
}

TEST(Retention, IsNotAppliedByADeposedLeaderWhoseClockIsAhead) {
  Story cluster(checking_often());
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("isolate 1 --from peers");
  ASSERT_TRUE(cluster.await_leader(orders, 2));

  cluster.fault("clock 1 --by 192h --for 2s");
  cluster.run_for(3s);

  EXPECT_THAT(read_from(cluster, orders, 1), ElementsAre("a"));
}

TEST(Retention, IsNotAppliedByADeposedLeaderWhoseLimitsAreOutOfDate) {
  Story cluster(checking_often());
  // The record's timestamp is the start of the hour, which is when the cluster started.
  const auto orders = cluster.create_partition("orders", {{"retention.ms", "10000"}});
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("isolate 1 --from peers");
  ASSERT_TRUE(cluster.await_leader(orders, 2));

  cluster.alter_topic("orders", {{"retention.ms", "-1"}});
  cluster.run_for(15s);

  EXPECT_THAT(read_from(cluster, orders, 1), ElementsAre("a"));
}

}  // namespace
}  // namespace highwater::sim
