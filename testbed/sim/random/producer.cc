#include "testbed/sim/random/producer.h"

#include "broker/broker.h"

namespace highwater::sim {
namespace {

constexpr size_t kMaxUnacknowledged = 8;

}  // namespace

Producer::Producer(SimCluster& cluster, PartitionName name, uint64_t seed, Acks acks,
                   bool idempotent)
    : PartitionClient(cluster, std::move(name), seed),
      acks_(acks),
      idempotent_(idempotent),
      max_in_flight_(one_of(random_, {1, 2, 5, 5})),
      think_time_(draw_scale(random_, 30ms, 250ms)),
      pace_(client_->clock()) {
  make_batch();
}

void Producer::on_leader_found() {
  in_flight_ = 0;
  if (idempotent_ && !session_.producer_id.valid()) return begin_session();
  send_ready();
}

void Producer::begin_session() {
  client_->send(leader_, kafka::InitProducerIdRequest{}, request_timeout_,
                attempt_.guard([this](const auto& response) {
                  if (!response || response->error != ErrorCode::none) return start_over();
                  session_ = {.producer_id = response->producer_id,
                              .producer_epoch = response->producer_epoch,
                              .base_sequence = 0};
                  // A log that knows nothing of a producer takes any sequence, which is how to get
                  // near the wrap.
                  if (random_.percent(30))
                    session_.base_sequence = INT32_MAX - static_cast<int32_t>(random_.below(50));
                }));
}

void Producer::make_batch() {
  // Bursts make requests overlap.
  pace_.start(
      random_.percent(30) ? random_.between(0us, 1ms) : random_.between(0us, 3 * think_time_),
      [this] { make_batch(); });
  if (unacknowledged_.size() >= kMaxUnacknowledged ||
      (idempotent_ && !session_.producer_id.valid()))
    return;
  if (idempotent_ && unacknowledged_.empty() && random_.below(100) == 0) {
    session_.producer_epoch = session_.producer_epoch.next();
    session_.base_sequence = 0;
  }

  std::vector<kafka::Record> records(random_.between(1, 4));
  for (kafka::Record& record : records) {
    record.timestamp = client_->clock().wall_time();
    record.value = Bytes(fmt::format("{:x}-{}", random_.next() >> 32, ++records_made_));
  }
  const kafka::Batch& batch = unacknowledged_.emplace_back(kafka::build_batch(records, session_));
  if (idempotent_) {
    session_.base_sequence =
        batch.header.last_sequence() == INT32_MAX ? 0 : batch.header.last_sequence() + 1;
  }
  send_ready();
}

void Producer::send_ready() {
  while (leader_.valid() && in_flight_ < std::min(max_in_flight_, unacknowledged_.size())) {
    // The broker stamps what it receives in place, and over a real network that is a copy.
    kafka::Batch batch = unacknowledged_[in_flight_];
    batch.bytes = Bytes(std::string(batch.bytes.view()));
    const auto request =
        produce_request(name_, batch, acks_, std::chrono::ceil<Millis>(request_timeout_ * 3 / 4));
    if (acks_ == Acks::none) {
      unacknowledged_.pop_front();
      client_->send(leader_, request, {}, {});
      if (random_.percent(5)) start_over();  // It hears of no failure, so it asks now and then.
      continue;
    }
    ++in_flight_;
    client_->send(leader_, request, request_timeout_,
                  attempt_.guard([this, topic = topic_known_to_leader()](const auto& response) {
                    response ? on_reply(topic, only_partition(*response)) : start_over();
                  }));
  }
}

void Producer::on_reply(TopicId topic, const kafka::ProduceResponse::Partition& reply) {
  if (reply.error == ErrorCode::out_of_order_sequence_number ||
      reply.error == ErrorCode::invalid_producer_epoch) {
    // No retry can succeed, as when the topic was recreated. A real client starts afresh too.
    unacknowledged_.clear();
    session_ = {};
  }
  if (reply.error != ErrorCode::none) return start_over();

  kafka::Batch sent = unacknowledged_.front();
  sent.header.base_offset = reply.base_offset;
  if (acks_ == Acks::all) cluster_.checker.on_acknowledged({topic, name_.index}, leader_, sent);
  unacknowledged_.pop_front();
  --in_flight_;
  send_ready();
}

// A write names its topic, and the name may pass to a new one. The checker ignores a deleted topic,
// so if this one still exists when the reply comes, the write went to it.
TopicId Producer::topic_known_to_leader() const {
  const Node* node = cluster_.machines.at(leader_).node();
  const bool informed = node && node->broker()->replicas();
  const TopicState* topic =
      (informed ? node->broker()->controller().image() : cluster_.checker.image())
          .topic(name_.topic);
  return topic ? topic->id : TopicId();
}

}  // namespace highwater::sim
