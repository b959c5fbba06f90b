// What a cluster does when a controller's store is damaged.

#include "tests/unit/broker/story.h"

namespace highwater::sim {
namespace {

TEST(DamagedStore, DoesNotHelpToElectAControllerThatMissedATopic) {
  Story cluster;
  cluster.fault("kill 103");
  cluster.run_for(3s);
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("kill all");
  cluster.fault("corrupt 101");

  cluster.fault("start 103 101 1 2 3");
  const auto elections = cluster.trace.count(EventKind::controller_elected);
  cluster.run_for(20s);
  EXPECT_EQ(cluster.trace.count(EventKind::store_damaged), 1);
  ASSERT_EQ(cluster.trace.count(EventKind::controller_elected), elections);

  cluster.fault("start 102");
  cluster.run_for(20s);
  EXPECT_EQ(cluster.trace.count(EventKind::voter_readmitted), 1);
  EXPECT_THAT(cluster.read_all(orders), ElementsAre("a"));
}

TEST(DamagedStore, OfANodeWithBothRolesCostsItNoRecords) {
  Story cluster({.combined = true});
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));

  cluster.fault("corrupt controller");
  cluster.fault("kill controller --for 1s");
  cluster.run_for(20s);

  EXPECT_EQ(cluster.trace.count(EventKind::store_damaged), 1);
  EXPECT_EQ(cluster.trace.count(EventKind::voter_readmitted), 1);
  EXPECT_EQ(cluster.trace.count(EventKind::replica_deleted), 0);
  EXPECT_EQ(cluster.state(orders).isr, nodes({1, 2, 3}));
  EXPECT_THAT(cluster.read_all(orders), ElementsAre("a"));
}

}  // namespace
}  // namespace highwater::sim
