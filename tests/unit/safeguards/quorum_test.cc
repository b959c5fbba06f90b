// The safeguards of Raft. Without them, two controllers commit different entries at one index.

#include "tests/unit/safeguards/both_ways.h"

namespace highwater::sim {
namespace {

// Gives the active controller an entry to write. The broker soon gives up, so no later controller
// is asked for it.
void ask_for_topic(Story& cluster, const std::string& name) {
  auto request = create_request({.name = name, .num_partitions = 1, .replication_factor = 1}, {});
  request.timeout = 100ms;
  ASSERT_TRUE(cluster.call(NodeId(1), request));
}

// Starts these, and returns the one that they elect, once the brokers have found it.
NodeId elect_among(Story& cluster, const NodeSet& voters) {
  cluster.heal(voters);
  cluster.run_for(2s);
  return cluster.checker.active_controller();
}

void kill_all(Story& cluster, const NodeSet& voters) {
  for (const NodeId voter : voters) cluster.fault(fmt::format("kill {}", voter));
}

// An entry of an old term is not safe just because a majority holds it.
TEST(Safeguard, CommitOwnTerm) {
  tell_both_ways("commit-own-term", "Match", [](Story& cluster) {
    const NodeSet all = cluster.controllers();
    const auto write_alone = [&](NodeId leader, const std::string& topic) {
      kill_all(cluster, all - NodeSet{leader});
      ask_for_topic(cluster, topic);
      kill_all(cluster, {leader});
    };
    const NodeId first = elect_among(cluster, all);
    write_alone(first, "old");
    const NodeId second = elect_among(cluster, all - NodeSet{first});
    write_alone(second, "new");  // At the same index, in a later term.

    elect_among(cluster, all - NodeSet{second});  // Now two of the three hold "old".
    kill_all(cluster, {first});
    elect_among(cluster, all - NodeSet{first});  // But the log with "new" ends in the later term.
  });
}

// Every voter reports an entry, and then forgets it.
TEST(Safeguard, SyncVotes) {
  tell_both_ways("sync-votes", "Match", [](Story& cluster) {
    cluster.run_for(3s);
    ask_for_topic(cluster, "orders");
    ASSERT_TRUE(cluster.checker.image().topic("orders"));

    cluster.fault("power-cut 101 102 103");
    elect_among(cluster, cluster.controllers());
  });
}

}  // namespace
}  // namespace highwater::sim
