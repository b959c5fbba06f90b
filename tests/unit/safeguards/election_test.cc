// The safeguards that choose a leader after the last member of the ISR has lost data.

#include "tests/unit/safeguards/both_ways.h"

namespace highwater::sim {
namespace {

// The follower leaves, and then the leader loses power, and with it the page cache that held an
// acknowledged record. The leader is back first. Only the follower still has the record.
void last_replica_standing(Story& cluster, std::string_view how_the_follower_leaves) {
  const auto orders = cluster.create_partition("orders", {}, {1, 2});
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault(how_the_follower_leaves);
  ASSERT_TRUE(cluster.await_isr(orders, nodes({1})));

  cluster.fault("power-cut 1 --for 3s");
  cluster.run_for(6s);
  cluster.fault("start 2");
  ASSERT_TRUE(cluster.run_until([&] { return cluster.state(orders).isr == nodes({1, 2}); }));
}

// If nobody remembers that the follower was complete when it left, the last ISR member is all that
// there is to trust, whatever has befallen it.
TEST(Safeguard, EligibleLeaders) {
  tell_both_ways("eligible-leaders", "Durable",
                 [](Story& cluster) { last_replica_standing(cluster, "stop 2"); });
}

// Both are eligible, and the first to return is elected unless its restart counts against it.
TEST(Safeguard, UncleanRestart) {
  tell_both_ways("unclean-restart", "Durable",
                 [](Story& cluster) { last_replica_standing(cluster, "stop 2"); });
}

// Both restart uncleanly, so neither is eligible. The last leader is the wrong one to pick.
TEST(Safeguard, LongestLogRecovery) {
  tell_both_ways("longest-log-recovery", "Durable",
                 [](Story& cluster) { last_replica_standing(cluster, "kill 2"); });
}

}  // namespace
}  // namespace highwater::sim
