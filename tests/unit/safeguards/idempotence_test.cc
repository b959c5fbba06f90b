// The safeguards that let a producer retry a write whose answer it never got.

#include "tests/unit/safeguards/both_ways.h"

namespace highwater::sim {
namespace {

TEST(Safeguard, SequenceCheck) {
  tell_both_ways("sequence-check", "Once", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    ASSERT_TRUE(cluster.commit(orders, "a", with_sequence(0)));
    ASSERT_TRUE(cluster.commit(orders, "a", with_sequence(0)));
  });
}

// A broker that forgets its producers in a restart takes a retry for a new batch.
TEST(Safeguard, ProducerStateRebuildAfterARestart) {
  tell_both_ways("producer-state-rebuild", "Once", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders", {}, {1});
    ASSERT_TRUE(cluster.commit(orders, "a", with_sequence(0)));

    cluster.fault("restart 1");
    cluster.run_for(1s);
    ASSERT_TRUE(cluster.commit(orders, "a", with_sequence(0)));
  });
}

// A broker that remembers a batch which it has cut takes the retry for a duplicate, and
// acknowledges a record that no log holds.
TEST(Safeguard, ProducerStateRebuildAfterATruncation) {
  tell_both_ways("producer-state-rebuild", "Durable", [](Story& cluster) {
    const auto orders = cluster.create_partition("orders");
    cluster.fault("isolate 1");
    ASSERT_FALSE(cluster.commit(orders, "a", with_sequence(0)));
    ASSERT_TRUE(cluster.await_leader(orders, 2));
    ASSERT_TRUE(cluster.commit(orders, "another producer's"));

    cluster.fault("heal");
    ASSERT_TRUE(cluster.await_isr(orders, nodes({1, 2, 3})));  // Broker 1 has cut "a".
    cluster.elect(kafka::ElectionType::preferred);
    ASSERT_TRUE(cluster.await_leader(orders, 1));
    ASSERT_TRUE(cluster.commit(orders, "a", with_sequence(0)));
  });
}

}  // namespace
}  // namespace highwater::sim
