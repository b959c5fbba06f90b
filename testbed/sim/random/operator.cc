#include "testbed/sim/random/operator.h"

#include "testbed/sim/requests.h"

namespace highwater::sim {

Operator::Operator(SimCluster& cluster, const Scenario& scenario, uint64_t seed)
    : cluster_(cluster),
      scenario_(scenario),
      random_(seed),
      client_(cluster.add_client()),
      pace_(client_->clock()) {
  act();
}

bool Operator::topics_exist() const {
  return std::ranges::all_of(scenario_.topics, [&](const std::string& topic) {
    return cluster_.checker.image().topic(topic);
  });
}

void Operator::act() {
  pace_.start(random_.between(100ms, 1s), [this] { act(); });
  for (const std::string& topic : scenario_.topics) {
    if (!cluster_.checker.image().topic(topic)) {
      const auto factor = static_cast<int16_t>(scenario_.replication_factor);
      send(random_.pick(cluster_.brokers()),
           create_request({topic, scenario_.partitions, factor}, {}));
    } else if (meddles) {
      meddle(topic);
    }
  }
}

void Operator::meddle(const std::string& topic) {
  const NodeId broker = random_.pick(cluster_.brokers());
  if (scenario_.changes_min_isr && random_.percent(25)) {
    const int64_t minimum =
        random_.between(scenario_.lowest_min_isr, scenario_.replication_factor + 1);
    send(broker, alter_request(topic, {{"min.insync.replicas", std::to_string(minimum)}}));
  }
  if (scenario_.deletes_records && random_.percent(30)) {
    const PartitionIndex index(static_cast<int32_t>(random_.below(scenario_.partitions)));
    const Offset end =
        cluster_.checker.history({cluster_.checker.image().topic(topic)->id, index})->end();
    const Offset before(random_.between(end.value / 2, end.value));
    send(broker,
         kafka::DeleteRecordsRequest{.topics = {{topic, {{index, before}}}}, .timeout = 1s});
  }
  if (scenario_.recreates_topics && random_.percent(8)) {
    send(broker, kafka::DeleteTopicsRequest{.topics = {{topic}}, .timeout = 1s});
  }
}

}  // namespace highwater::sim
