#include "client/patterns/stored_record.h"

#include "proto/kafka/integers.h"

namespace highwater::client {
namespace {

void append_field(std::string& out, std::optional<std::string_view> field) {
  kafka::append_signed_varint(out, field ? std::ssize(*field) : -1);
  if (field) out += *field;
}

// After the first fault every read gives nothing, so a record is checked once, at its end.
struct FieldTaker {
  int64_t number() {
    int64_t value = 0;
    sound = sound && kafka::take_signed_varint(rest, value);
    return sound ? value : 0;
  }

  std::optional<std::string> nullable() {
    const int64_t size = number();
    sound = sound && size >= -1 && size <= std::ssize(rest);
    if (!sound || size < 0) return std::nullopt;
    return std::string(std::exchange(rest, rest.substr(size)).substr(0, size));
  }

  std::string text() {
    auto field = nullable();
    sound = sound && field;
    return std::move(field).value_or("");
  }

  std::string_view rest;
  bool sound = true;
};

}  // namespace

std::string StoredRecord::encode(std::string_view id, const OutgoingRecord& record) {
  std::string out;
  append_field(out, id);
  append_field(out, record.topic);
  append_field(out, record.key);
  append_field(out, record.value);
  kafka::append_signed_varint(out, std::ssize(record.headers));
  for (const auto& [key, value] : record.headers) {
    append_field(out, key);
    append_field(out, value);
  }
  kafka::append_signed_varint(out, record.partition.value);
  kafka::append_signed_varint(out, record.timestamp ? 1 : 0);
  if (record.timestamp) {
    kafka::append_signed_varint(out, record.timestamp->time_since_epoch().count());
  }
  return out;
}

std::optional<StoredRecord> StoredRecord::decode(std::string_view bytes) {
  FieldTaker take{bytes};
  StoredRecord record;
  record.id = take.text();
  record.topic = take.text();
  record.key = take.nullable();
  record.value = take.nullable();
  for (int64_t count = take.number(); count > 0 && take.sound; --count) {
    std::string key = take.text();
    record.headers.emplace_back(std::move(key), take.nullable());
  }
  record.partition = PartitionIndex(static_cast<int32_t>(take.number()));
  if (take.number() != 0) record.timestamp = WallTime(Millis(take.number()));
  if (!take.sound || !take.rest.empty()) return std::nullopt;
  return record;
}

}  // namespace highwater::client
