// What the client in a scripted story can do.

#include "testbed/sim/cluster.h"
#include "testbed/sim/requests.h"

namespace highwater::sim {

NodeId SimCluster::any_ready_broker() const {
  for (const NodeId id : brokers_) {
    const Machine& candidate = machines.at(id);
    if (candidate.node() && !candidate.paused() && checker.image().is_live(id)) return id;
  }
  return kNoNode;
}

PartitionId SimCluster::create_partition(const std::string& topic, const Properties& settings,
                                         std::vector<int> replicas) {
  if (replicas.empty()) {
    for (int id = 1; id <= std::min(brokers_.size(), 3); ++id) replicas.push_back(id);
  }
  const PartitionIndex index(0);
  const kafka::CreateTopicsRequest::Assignment assignment{index,
                                                          {replicas.begin(), replicas.end()}};
  const auto response = call(
      any_ready_broker(), create_request({.name = topic, .assignments = {assignment}}, settings));
  CHECK(response && response->topics.at(0).error == ErrorCode::none);
  run_for(20ms);  // For the other brokers to hear of it.
  return {response->topics[0].id, index};
}

void SimCluster::alter_topic(const std::string& topic, const Properties& settings) {
  const auto response = call(any_ready_broker(), alter_request(topic, settings));
  CHECK(response && response->resources.at(0).error == ErrorCode::none);
  run_for(20ms);
}

const Write& SimCluster::produce(PartitionId id, std::string value, Acks acks,
                                 const kafka::BatchOptions& producer, NodeId broker) {
  if (!broker.valid()) broker = state(id).leader;
  CHECK(broker.valid() && acks != Acks::none);
  SimClient& client = *story_clients_.emplace_back(add_client());
  // To the hour, so that a retry has the same bytes.
  const kafka::Record record{
      .timestamp = std::chrono::floor<std::chrono::hours>(client.clock().wall_time()),
      .key = checker.history(id)->compacts ? std::optional(Bytes(value)) : std::nullopt,
      .value = Bytes(std::move(value))};
  const kafka::Batch batch = kafka::build_batch({&record, 1}, producer);

  Write& write = writes_.emplace_back();
  client.send(broker, produce_request(checker.image().name_of(id), batch, acks, 20s), 25s,
              [this, &write, id, broker, acks, topic = checker.image().name_of(id).topic,
               sent = kafka::Batch(batch)](const auto& response) mutable {
                write.finished = true;
                if (!response) return;
                write.error = only_partition(*response).error;
                sent.header.base_offset = write.offset = only_partition(*response).base_offset;
                if (write.acknowledged() && acks == Acks::all && !checker.was_recreated(topic))
                  checker.on_acknowledged(id, broker, sent);
              });
  return write;
}

const Write& SimCluster::await(const Write& write) {
  run_until([&] { return write.finished; });
  return write;  // NOLINT(bugprone-return-const-ref-from-parameter): the cluster owns every write.
}

std::vector<std::string> SimCluster::read_all(PartitionId id) {
  const NodeId leader = state(id).leader;
  const auto earliest = call(leader, offset_request(checker.image().name_of(id), kNoEpoch,
                                                    kafka::ListOffsetsRequest::kEarliest));
  CHECK(earliest && only_partition(*earliest).error == ErrorCode::none);

  std::vector<std::string> values;
  for (Offset next = only_partition(*earliest).offset;;) {
    const auto response = call(leader, fetch_request(id, kNoEpoch, next, 0ms, 1 << 20));
    CHECK(response && only_partition(*response).error == ErrorCode::none);
    const Bytes bytes = kafka::gather(only_partition(*response).records).value();
    if (bytes.empty()) return values;
    checker.on_served(id, leader, bytes);
    const auto batches = kafka::split_batches(bytes);
    for (const kafka::Batch& batch : batches.value()) {
      const auto records = kafka::read_records(batch);
      for (const kafka::Record& record : records.value()) {
        if (record.offset >= next) values.emplace_back(record.value.value_or(Bytes()).view());
      }
      next = batch.header.end_offset();
    }
  }
}

}  // namespace highwater::sim
