// The simulator's checker works out for itself what may excuse a lost record. These stories go
// behind its back, so that a sound broker does what nobody is known to have allowed.

#include "tests/unit/broker/story.h"

namespace highwater::sim {
namespace {

template <class Request>
void send_unannounced(Story& cluster, int broker, const Request& request) {
  const auto client = cluster.add_client();
  client->send(NodeId(broker), request, 5s, [](const auto& /*answer*/) {});
  cluster.run_for(1s);
}

TEST(Checker, RefusesALogStartThatNothingAllowedToRise) {
  Story cluster;
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));
  ASSERT_TRUE(cluster.commit(orders, "b"));
  const auto deletion = [](int below) {
    return kafka::DeleteRecordsRequest{
        .topics = {{"orders", {{PartitionIndex(0), Offset(below)}}}}};
  };
  ASSERT_TRUE(cluster.call(NodeId(1), deletion(1)));
  ASSERT_EQ(cluster.violated(), "");

  send_unannounced(cluster, 1, deletion(2));

  cluster.expected_violation = "Durable";
}

TEST(Checker, RefusesAnUncleanElectionThatNobodyAllowed) {
  Story cluster;
  const auto orders = cluster.create_partition("orders");
  cluster.fault("stop 3");
  ASSERT_TRUE(cluster.await_isr(orders, nodes({1, 2})));
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("kill 1 2");
  cluster.fault("start 3");
  cluster.run_for(10s);
  ASSERT_EQ(cluster.violated(), "");

  send_unannounced(cluster, 3, kafka::ElectLeadersRequest{kafka::ElectionType::unclean});

  cluster.expected_violation = "Eligible";
}

}  // namespace
}  // namespace highwater::sim
