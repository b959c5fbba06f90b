#include "testbed/sim/random/partition_client.h"

namespace highwater::sim {

PartitionClient::PartitionClient(SimCluster& cluster, PartitionName name, uint64_t seed)
    : cluster_(cluster),
      name_(std::move(name)),
      random_(seed),
      client_(cluster.add_client()),
      request_timeout_(draw_scale(random_, 300ms, 5s)),
      backoff_(draw_scale(random_, 20ms, 200ms)),
      pause_(client_->clock()) {
  start_over();
}

void PartitionClient::start_over() {
  leader_ = kNoNode;
  attempt_.renew();
  pause_.start(random_.between(1ms, 2 * backoff_), [this] {
    client_->disconnect_all();
    ask_for_leader();
  });
}

void PartitionClient::ask_for_leader() {
  const kafka::MetadataRequest request{.topics = {{{.name = name_.topic}}}};
  client_->send(random_.pick(cluster_.brokers()), request, request_timeout_,
                [this](const auto& response) {
                  if (!response) return start_over();
                  const kafka::MetadataResponse::Topic& topic = response->topics.at(0);
                  if (std::cmp_less_equal(topic.partitions.size(), name_.index.value))
                    return start_over();
                  const auto& partition = topic.partitions[name_.index.value];
                  if (!partition.leader.valid()) return start_over();
                  id_ = {topic.id, name_.index};
                  leader_ = partition.leader;
                  epoch_ = partition.leader_epoch;
                  on_leader_found();
                });
}

}  // namespace highwater::sim
