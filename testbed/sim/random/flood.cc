#include "testbed/sim/random/flood.h"

#include "testbed/sim/requests.h"

namespace highwater::sim {
namespace {

constexpr int kFetchesPerLagTime = 24;
constexpr int kWrites = 120;  // Two fit into a fetch, so they need more than twice the lag time.
constexpr int kBatchOverhead = 85;
constexpr Millis kTimeout = 2min;

void for_each_link(SimCluster& cluster, const auto& visit) {
  for (const NodeId from : cluster.brokers()) {
    for (const NodeId to : cluster.brokers() - NodeSet{from}) visit(host_of(from), host_of(to));
  }
}

void slow_links_down(SimCluster& cluster, const NodeSettings& settings, bool by_delay) {
  const Duration fetch = Duration(settings.replica_lag_time_max) / kFetchesPerLagTime;
  const int64_t rate = Duration(1s) * settings.replica_fetch_max_bytes / fetch;
  cluster.trace.note(fmt::format("a producer floods brokers whose {} makes a fetch take {} ms",
                                 by_delay ? "distance" : "bandwidth", fetch / 1ms));
  for_each_link(cluster, [&](const std::string& from, const std::string& to) {
    by_delay ? cluster.network.delay(from, to, fetch / 2)
             : cluster.network.limit_bandwidth(from, to, rate);
  });
}

}  // namespace

void flood(SimCluster& cluster, const Scenario& scenario, Random& random) {
  cluster.run_for(500ms);  // For the followers to connect.
  const PartitionName name{*scenario.inputs.begin(), PartitionIndex(0)};
  const PartitionId id = cluster.checker.id_of(name).value();
  const PartitionState before = cluster.state(id);
  if (!before.leader.valid()) return;
  slow_links_down(cluster, scenario.settings, random.percent(50));

  std::vector<std::unique_ptr<SimClient>> clients(one_of(random, {1, 1, 4}));
  for (auto& client : clients) client = cluster.add_client();
  int unanswered = kWrites;
  for (int number = 0; number < kWrites; ++number) {
    SimClient& client = *clients[number % clients.size()];
    const kafka::Record record{
        .timestamp = client.clock().wall_time(),
        .key = Bytes(fmt::format("flood-{}", number)),
        .value = Bytes(
            std::string((scenario.settings.replica_fetch_max_bytes / 2) - kBatchOverhead, '~'))};
    kafka::Batch batch = kafka::build_batch({&record, 1}, {});
    client.send(before.leader, produce_request(name, batch, Acks::all, kTimeout), kTimeout,
                [&, batch](const auto& response) mutable {
                  --unanswered;
                  if (!response || only_partition(*response).error != ErrorCode::none) return;
                  batch.header.base_offset = only_partition(*response).base_offset;
                  cluster.checker.on_acknowledged(id, before.leader, batch);
                });
  }

  const auto dropped = [&] { return before.isr - cluster.state(id).isr; };
  if (!cluster.run_until([&] { return unanswered == 0 || !dropped().empty(); }, kTimeout / 2)) {
    cluster.checker.report(name, {"Live", "with no fault, a flood of writes is not answered"});
  } else if (!dropped().empty()) {
    cluster.checker.report(
        name, {"In sync", fmt::format("brokers {} leave the ISR, though each fetch is quick and "
                                      "every write has acks=all",
                                      dropped().to_string())});
  }
  for_each_link(cluster, [&](const auto& from, const auto& to) { cluster.network.heal(from, to); });
}

}  // namespace highwater::sim
