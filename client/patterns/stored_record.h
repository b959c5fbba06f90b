#pragma once

// A record that owns its bytes, and the form in which an outbox stores it.

#include <string>
#include <utility>
#include <vector>

#include "client/core/outgoing_record.h"

namespace highwater::client {

// The header that is the same in every copy of one record from an outbox, and in no other.
inline constexpr std::string_view kOutboxIdHeader = "outbox-id";

struct StoredRecord {
  using Header = std::pair<std::string, std::optional<std::string>>;

  std::string id;
  std::string topic;
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<Header> headers;
  PartitionIndex partition;
  std::optional<WallTime> timestamp;

  static std::string encode(std::string_view id, const OutgoingRecord& record);
  static std::optional<StoredRecord> decode(std::string_view bytes);  // None if it is malformed.

  bool operator==(const StoredRecord&) const = default;
};

}  // namespace highwater::client
