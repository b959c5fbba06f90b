// A broker deletes a log only on a committed order, and sets any other aside.

#include "broker/broker.h"
#include "proto/kafka/messages/partitions.h"
#include "tests/unit/broker/story.h"

namespace highwater::sim {
namespace {

using testing::HasSubstr;
using StoreCopy = std::map<std::string, std::string>;

// The folders on a broker's disk that hold a segment.
std::set<std::string> log_folders(Story& cluster, int broker) {
  std::set<std::string> folders;
  for (const std::string& path : cluster.machine(broker).disk.files()) {
    if (path.ends_with(".log")) folders.insert(path.substr(0, path.find('/')));
  }
  return folders;
}

auto is_set_aside() { return testing::AllOf(HasSubstr("orders-0."), testing::EndsWith(".stray")); }

void reassign_orders(Story& cluster, PartitionId id, const NodeSet& target) {
  const kafka::AlterPartitionReassignmentsRequest request{
      .topics = {{"orders", {{.index = id.index, .replicas = target.list()}}}}};
  ASSERT_TRUE(cluster.call(cluster.any_ready_broker(), request));
  ASSERT_TRUE(cluster.run_until([&] { return cluster.state(id).replicas == target.list(); }));
  cluster.run_for(1s);
}

StoreCopy back_up_controller(Story& cluster) { return cluster.machine(101).store.load("").value(); }

// An operator stops the cluster, puts an old copy in place of the one controller's data, and starts
// it again. The checker rightly finds that the metadata has changed, and its image is of no more
// use.
void restore_controller(Story& cluster, const StoreCopy& copy) {
  cluster.fault("kill all");
  cluster.machine(101).wipe();
  const auto restorer = std::make_shared<Process>(cluster.scheduler);
  cluster.machine(101).store.attach(restorer);
  cluster.machine(101).store.write({.puts = copy}, [](const Result<>&) {});
  cluster.run_for(1s);
  restorer->end();
  cluster.expected_violation = "Match";
  cluster.fault("start all");
  cluster.run_for(10s);
}

TEST(SetAside, IsWhatHappensToATopicThatTheMetadataHasForgotten) {
  Story cluster({.controllers = 1});
  const StoreCopy backup = back_up_controller(cluster);
  ASSERT_TRUE(cluster.commit(cluster.create_partition("orders"), "order-1"));

  restore_controller(cluster, backup);

  EXPECT_EQ(cluster.trace.count(EventKind::log_set_aside), 3);
  const auto folders = log_folders(cluster, 1);
  ASSERT_THAT(folders, ElementsAre(is_set_aside()));
  EXPECT_THAT(cluster.machine(1).disk.contents(*folders.begin() + "/00000000000000000000.log"),
              HasSubstr("order-1"));
  EXPECT_EQ(cluster.machine(1).node()->broker()->directory().strays(), folders);
}

TEST(SetAside, IsWhatHappensToAReplicaWhoseMoveTheMetadataHasForgotten) {
  Story cluster({.controllers = 1});
  const auto orders = cluster.create_partition("orders", {}, {1});
  ASSERT_TRUE(cluster.commit(orders, "a"));
  const StoreCopy backup = back_up_controller(cluster);
  reassign_orders(cluster, orders, nodes({2}));

  restore_controller(cluster, backup);

  EXPECT_THAT(log_folders(cluster, 2), ElementsAre(is_set_aside()));
}

TEST(SetAside, IsWhatHappensToALogThatIsNewerThanTheOrderToDeleteIt) {
  Story cluster({.controllers = 1});
  const auto orders = cluster.create_partition("orders", {}, {1});
  reassign_orders(cluster, orders, nodes({2}));
  const StoreCopy backup = back_up_controller(cluster);
  reassign_orders(cluster, orders, nodes({1}));
  ASSERT_TRUE(cluster.commit(orders, "a"));

  restore_controller(cluster, backup);

  EXPECT_THAT(log_folders(cluster, 1), ElementsAre(is_set_aside()));
}

TEST(RestoredMetadata, LetsNoStaleReplicaLeadAndTruncateTheOthers) {
  Story cluster({.controllers = 1});
  const auto orders = cluster.create_partition("orders", {{"min.insync.replicas", "1"}}, {1, 2});
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("kill 2");
  ASSERT_TRUE(cluster.await_isr(orders, nodes({1})));
  const StoreCopy backup = back_up_controller(cluster);
  cluster.fault("start 2");
  ASSERT_TRUE(cluster.await_isr(orders, nodes({1, 2})));
  for (int round = 0; round < 3; ++round) {  // For more epochs than the restart will use up.
    for (const int broker : {1, 2}) {
      cluster.fault(fmt::format("restart {}", broker));
      cluster.run_for(3s);
    }
  }
  cluster.fault("kill 1");
  ASSERT_TRUE(cluster.await_leader(orders, 2));
  ASSERT_TRUE(cluster.commit(orders, "b"));

  restore_controller(cluster, backup);

  EXPECT_EQ(cluster.stored(1, orders).end(), Offset(2));
  EXPECT_EQ(cluster.stored(2, orders).end(), Offset(2));
  EXPECT_EQ(cluster.machine(101).node()->image().partition(orders)->isr, nodes({1, 2}));
}

TEST(Deletion, ReachesABrokerThatWasDownThroughASnapshot) {
  Story cluster({.configure = [](NodeSettings& node) { node.entries_between_snapshots = 1; }});
  ASSERT_TRUE(cluster.commit(cluster.create_partition("orders"), "a"));
  cluster.fault("stop 3");
  cluster.run_for(1s);
  ASSERT_TRUE(cluster.call(NodeId(1), kafka::DeleteTopicsRequest{.topics = {{.name = "orders"}}}));
  cluster.fault("restart 101 102 103");
  cluster.run_for(5s);

  cluster.fault("start 3");
  cluster.run_for(5s);

  EXPECT_THAT(log_folders(cluster, 3), IsEmpty());
}

TEST(Deletion, ReachesABrokerThatWasDownWhileAMoveDroppedIt) {
  Story cluster;
  const auto orders = cluster.create_partition("orders");
  ASSERT_TRUE(cluster.commit(orders, "a"));
  cluster.fault("stop 3");
  reassign_orders(cluster, orders, nodes({1, 2}));

  cluster.fault("start 3");
  cluster.run_for(5s);

  EXPECT_THAT(log_folders(cluster, 3), IsEmpty());
}

TEST(Deletion, IsRememberedOnlyForTheLatestTopics) {
  Image image;
  for (uint64_t id = 1; id <= Image::kRemovedTopicsKept + 1; ++id) {
    image.replay(TopicRemoval{{1, id}});
  }
  EXPECT_FALSE(image.was_removed({1, 1}));
  EXPECT_TRUE(image.was_removed({1, 2}));
}

}  // namespace
}  // namespace highwater::sim
