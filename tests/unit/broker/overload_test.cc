// A node that is short of time must not be given more to do because of it.

#include <ranges>

#include "broker/broker.h"
#include "broker/rpc/channel.h"
#include "proto/controller.pb.h"
#include "tests/unit/broker/story.h"

namespace highwater::sim {
namespace {

void create_crowd(Story& cluster, int partitions) {
  const auto factor = static_cast<int16_t>(cluster.brokers().size());
  ASSERT_TRUE(cluster.call(NodeId(1), create_request({"crowd", partitions, factor}, {})));
}

// Empty unless the hop is on a broker's stream to the one controller, in that message's direction.
template <class Message>
Message controller_message(const Hop& hop) {
  const bool to_controller = hop.to == host_of(NodeId(101));
  Message message;
  if (hop.service == Service::controller &&
      to_controller == std::is_same_v<Message, pb::ToController>) {
    message.ParseFromString(std::string(Envelope::open(hop.message).value().message.view()));
  }
  return message;
}

// After each turn the machine stands still for this long for every event that it logged in it.
void charge_for_events(Story& cluster, Machine& machine, Duration cost) {
  const auto owed = std::make_shared<Duration>();
  machine.on_event = [owed, cost, before = machine.on_event](const Event& event) {
    *owed += cost;
    before(event);
  };
  machine.after_turn = [&cluster, &machine, owed, before = machine.after_turn] {
    before();
    if (*owed == Duration::zero()) return;
    machine.pause();
    cluster.scheduler.after(std::exchange(*owed, {}), [&machine] { machine.resume(); });
  };
}

TEST(Overload, ABrokerThatTakesLongOverNewPartitionsIsNotFenced) {
  Story cluster({.controllers = 1});
  for (const int broker : {1, 2, 3}) {
    charge_for_events(cluster, cluster.machine(broker), 5ms);
    cluster.fault(fmt::format("restart {}", broker));
    cluster.run_for(2s);
  }
  const int64_t fenced_before = cluster.trace.count(EventKind::broker_fenced);

  create_crowd(cluster, 600);
  cluster.run_for(15s);

  EXPECT_EQ(cluster.trace.count(EventKind::broker_fenced), fenced_before);
  EXPECT_EQ(cluster.trace.count(EventKind::leading), 600);
  EXPECT_EQ(cluster.trace.count(EventKind::following), 1200);
}

TEST(Overload, ALeaderThatIsDeposedServesNoClientWhileItWaitsToBeReconciled) {
  Story cluster({.controllers = 1});
  create_crowd(cluster, 600);
  cluster.run_for(1s);
  cluster.fault("pause 1 --for 3s");
  const Broker& broker = *cluster.machine(1).node()->broker();
  const Image& image = broker.controller().image();
  const PartitionId last =
      std::ranges::find(image.partitions() | std::views::reverse, NodeId(1), [](const auto& entry) {
        return entry.second.leader;
      })->first;

  ASSERT_TRUE(cluster.run_until([&] { return image.partition(last)->leader != NodeId(1); }));

  ASSERT_TRUE(broker.replicas()->find_leader(last));
  EXPECT_FALSE(broker.services().leader(last));
}

TEST(Overload, ABrokerThatStalledKeepsItsStreamToTheController) {
  Story cluster({.controllers = 1});
  int snapshots = 0;
  cluster.network.hold = [&](const Hop& hop) {
    snapshots += controller_message<pb::ToBroker>(hop).metadata().snapshot() ? 1 : 0;
    return false;
  };

  cluster.fault("pause 3 --for 1500ms");
  cluster.run_for(500ms);
  const auto orders = cluster.create_partition("orders");
  cluster.run_for(3s);

  EXPECT_EQ(snapshots, 0);
  EXPECT_TRUE(cluster.machine(3).node()->image().partition(orders));
}

TEST(Overload, ASnapshotThatIsSlowToArriveIsNotAskedForAgainForEver) {
  Story cluster({.controllers = 1});
  int snapshots = 0;
  cluster.network.hold = [&](const Hop& hop) {
    if (!controller_message<pb::ToBroker>(hop).metadata().snapshot()) return false;
    cluster.scheduler.after(3s, [&, number = ++snapshots] {
      if (number == snapshots) cluster.network.release_held();
    });
    return true;
  };

  cluster.fault("kill 3 --for 1s");
  cluster.run_for(15s);

  EXPECT_TRUE(cluster.machine(3).node()->ready());
  EXPECT_LE(snapshots, 3);
}

TEST(Overload, AControllerThatIsSlowToCommitIsNotSentEveryProposalInEveryHeartbeat) {
  constexpr int kPartitions = 1500;
  Story cluster({.brokers = 2, .controllers = 1});
  create_crowd(cluster, kPartitions);
  cluster.fault("kill 2 --for 1s");
  int proposals = 0;
  SimStore& store = cluster.machine(101).store;
  cluster.network.hold = [&](const Hop& hop) {
    proposals += controller_message<pb::ToController>(hop).heartbeat().alter_partitions_size();
    if (proposals > 0) store.min_latency = store.max_latency = 3s;
    return false;
  };

  ASSERT_TRUE(cluster.run_until([&] { return proposals > 0; }));
  cluster.run_for(2s);
  EXPECT_LE(proposals, 4 * kPartitions);

  EXPECT_TRUE(cluster.run_until([&] {
    return std::ranges::all_of(cluster.checker.image().partitions(),
                               [](const auto& entry) { return entry.second.isr.size() == 2; });
  }));
}

TEST(Overload, AFollowerThatIsSlowToOpenAnEmptyPartitionStaysInTheIsrUntilAWrite) {
  Story cluster;
  cluster.fault("cut 1 3");
  const auto orders = cluster.create_partition("orders");

  cluster.run_for(30s);
  EXPECT_EQ(cluster.state(orders).isr, nodes({1, 2, 3}));

  EXPECT_TRUE(cluster.commit(orders, "a"));
  EXPECT_EQ(cluster.state(orders).isr, nodes({1, 2}));
}

TEST(Overload, AWriteDoesNotWaitLongBehindTheFirstFetchesOfManyNewPartitions) {
  Story cluster;
  PartitionId last = cluster.create_partition("first");
  cluster.network.hold = [](const Hop& hop) { return hop.service == Service::replication; };
  for (int number = 0; number < 30; ++number) {
    last = cluster.create_partition(fmt::format("topic-{}", number));
  }
  cluster.network.hold = [](const Hop&) { return false; };
  cluster.network.release_held();

  const Write& write = cluster.produce(last, "a", Acks::all);
  cluster.run_for(50ms);

  EXPECT_TRUE(write.acknowledged());
}

}  // namespace
}  // namespace highwater::sim
