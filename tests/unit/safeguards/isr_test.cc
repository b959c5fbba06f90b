// The safeguards that keep the ISR and the high watermark true to each other.

#include "tests/unit/safeguards/both_ways.h"

namespace highwater::sim {
namespace {

// A new leader's high watermark can trail what the last one committed, so a follower that has
// reached it may still lack acknowledged records.
TEST(Safeguard, JoinAtEpochStart) {
  tell_both_ways("join-at-epoch-start", "Complete", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("disk-full 3");
    ASSERT_TRUE(cluster.commit(orders, "a"));  // Once broker 3 has left the ISR.

    cluster.fault("kill 1");  // Before broker 2 learns that the high watermark is past 0.
    ASSERT_TRUE(cluster.await_leader(orders, 2));
    cluster.run_for(500ms);  // Broker 3 fetches from offset 0.
  });
}

// The controller may elect a joiner before the leader hears that it has joined.
TEST(Safeguard, MaximalIsr) {
  tell_both_ways("maximal-isr", "Complete", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("stop 2");
    ASSERT_TRUE(cluster.await_isr(orders, nodes({1, 3})));
    cluster.fault("delay 1 --from controllers --by 300ms");
    cluster.fault("restart 2");
    ASSERT_TRUE(cluster.await_isr(orders, nodes({1, 2, 3})));  // The leader still has {1,3}.

    cluster.fault("cut 1 2");
    cluster.produce(orders, "a");
    cluster.run_for(20ms);
    cluster.fault("kill 1");
    ASSERT_TRUE(cluster.await_leader(orders, 2));
  });
}

// To a leader that is cut off, it is the followers that lag. If it may drop them on its own word,
// it commits alone while another broker leads, whose end offset is then the lower. The lease is
// off, because safety must not rest on a clock.
TEST(Safeguard, ShrinkAfterCommit) {
  const auto story = [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("isolate 1");
    const Write& write = cluster.produce(orders, "a");

    ASSERT_TRUE(cluster.await_leader(orders, 2));
    cluster.await(write);
  };
  tell_both_ways("shrink-after-commit", "Monotone", story,
                 {.configure = [](NodeSettings& settings) { settings.leader_lease = false; }});
}

// A follower catches up, and loses its disk while the proposal to add it is on its way.
TEST(Safeguard, BrokerEpoch) {
  tell_both_ways("broker-epoch", "Complete", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("stop 3");
    ASSERT_TRUE(cluster.run_until([&] { return !cluster.machine(3).node(); }));
    ASSERT_TRUE(cluster.commit(orders, "a"));
    cluster.fault("delay 1 --from controllers --one-way --by 600ms");
    cluster.fault("restart 3");
    cluster.run_for(200ms);  // It catches up, and the leader proposes it.

    cluster.fault("cut 1 3");
    cluster.fault("wipe 3 --for 50ms");
    cluster.run_for(1s);  // It is live again, and empty, when the proposal arrives.
  });
}

// Broker 2 left an ISR that was then too small, and so may be elected. That is safe only if nothing
// is committed meanwhile, not even a write with acks=1.
TEST(Safeguard, StrictMinIsr) {
  tell_both_ways("strict-min-isr", "Complete", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders", {}, {1, 2});
    cluster.fault("stop 2");
    ASSERT_TRUE(cluster.await_isr(orders, nodes({1})));
    ASSERT_TRUE(cluster.await(cluster.produce(orders, "a", Acks::leader)).acknowledged());
    cluster.read_all(orders);

    cluster.fault("kill 1");
    cluster.fault("restart 2");
    ASSERT_TRUE(cluster.await_leader(orders, 2));
  });
}

// Until its followers have fetched, a new leader has only the high watermark that it was last told.
TEST(Safeguard, MonotoneOffsets) {
  tell_both_ways("monotone-offsets", "Monotone", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("cut 2 3");
    ASSERT_TRUE(cluster.commit(orders, "a"));
    ASSERT_EQ(cluster.latest_offset(orders), Offset(1));

    cluster.fault("kill 1");
    ASSERT_TRUE(cluster.await_leader(orders, 2));
    cluster.latest_offset(orders);
  });
}

}  // namespace
}  // namespace highwater::sim
