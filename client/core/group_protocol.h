#pragma once

// What consumers tell each other through their coordinator, which passes it on unread: each
// member's subscription, and the leader's assignment. The layouts are those of every Kafka client.

#include <set>
#include <string>

#include "base/bytes.h"
#include "base/ids.h"
#include "base/result.h"

namespace highwater::client {

inline constexpr std::string_view kConsumerProtocolType = "consumer";

using Partitions = std::set<PartitionName>;

struct Subscription {
  std::set<std::string> topics;
  Partitions owned;         // What the member still reads, so no other may be given it yet.
  int32_t generation = -1;  // Of two claims to a partition, the later generation's counts.

  bool operator==(const Subscription&) const = default;
};

Bytes encode_subscription(const Subscription& subscription);
Bytes encode_assignment(const Partitions& partitions);

// A later version only adds fields at the end, so these read any.
Result<Subscription> decode_subscription(const Bytes& bytes);
Result<Partitions> decode_assignment(const Bytes& bytes);  // No bytes mean no partitions.

}  // namespace highwater::client
