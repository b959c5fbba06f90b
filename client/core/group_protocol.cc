#include "client/core/group_protocol.h"

#include "proto/kafka/wire_reader.h"
#include "proto/kafka/wire_writer.h"

namespace highwater::client {
namespace {

constexpr int16_t kGroupProtocolVersion = 3;

struct WireTopic {
  std::string name;
  std::vector<PartitionIndex> partitions;

  void fields(auto& wire) {
    wire(name);
    wire(partitions);
  }
};

struct WireSubscription {
  std::vector<std::string> topics;
  Bytes user_data;
  std::vector<WireTopic> owned;
  int32_t generation = -1;
  std::optional<std::string> rack;

  void fields(auto& wire) {
    wire(topics);
    wire(user_data);
    wire(owned, kafka::since(1));
    wire(generation, kafka::since(2));
    wire(rack, kafka::since(3));
  }
};

struct WireAssignment {
  std::vector<WireTopic> topics;
  Bytes user_data;

  void fields(auto& wire) {
    wire(topics);
    wire(user_data);
  }
};

std::vector<WireTopic> to_wire(const Partitions& partitions) {
  std::vector<WireTopic> topics;
  for (const auto& [topic, index] : partitions) {
    if (topics.empty() || topics.back().name != topic) topics.push_back({topic});
    topics.back().partitions.push_back(index);
  }
  return topics;
}

Partitions from_wire(const std::vector<WireTopic>& topics) {
  Partitions partitions;
  for (const auto& [topic, indexes] : topics) {
    for (const PartitionIndex index : indexes) partitions.insert({topic, index});
  }
  return partitions;
}

Bytes write_versioned(const auto& message) {
  kafka::WireWriter wire;
  wire.set_version({kGroupProtocolVersion});
  wire(kGroupProtocolVersion);
  wire(message);
  return *kafka::gather(std::move(wire).finish());
}

template <class Message>
Result<Message> read_versioned(const Bytes& bytes) {
  kafka::WireReader wire(bytes);
  int16_t version = 0;
  wire(version);
  if (version < 0) return fail("it has version {}", version);
  wire.set_version({version});
  Message message;
  wire(message);
  TRY(wire.status());
  return message;
}

}  // namespace

// Before version 2 the generation had no field, and sticky assignors put it at the end of the user
// data. A leader of that age still looks for it there.
Bytes encode_subscription(const Subscription& subscription) {
  std::string user_data;
  kafka::append_big_endian(user_data, subscription.generation);
  return write_versioned(
      WireSubscription{.topics = {subscription.topics.begin(), subscription.topics.end()},
                       .user_data = Bytes(std::move(user_data)),
                       .owned = to_wire(subscription.owned),
                       .generation = subscription.generation});
}

Result<Subscription> decode_subscription(const Bytes& bytes) {
  auto read = read_versioned<WireSubscription>(bytes);
  TRY(read);
  if (const Bytes& data = read->user_data; read->generation < 0 && data.size() >= sizeof(int32_t)) {
    read->generation = kafka::load_big_endian<int32_t>(data.data() + data.size() - sizeof(int32_t));
  }
  return Subscription{
      {read->topics.begin(), read->topics.end()}, from_wire(read->owned), read->generation};
}

Bytes encode_assignment(const Partitions& partitions) {
  return write_versioned(WireAssignment{to_wire(partitions)});
}

Result<Partitions> decode_assignment(const Bytes& bytes) {
  if (bytes.empty()) return Partitions{};
  const auto read = read_versioned<WireAssignment>(bytes);
  TRY(read);
  return from_wire(read->topics);
}

}  // namespace highwater::client
