// Whatever the broker accepts from a producer, a consumer reads as the records that were sent.
//
// An input is a byte for each choice in `check`, and then a batch.

#include <algorithm>

#include "proto/kafka/compression.h"
#include "proto/kafka/integers.h"
#include "proto/kafka/marker.h"
#include "proto/kafka/records.h"
#include "proto/kafka/validate.h"
#include "tests/fuzz/target.h"

namespace highwater::fuzz {
namespace {

using namespace kafka;

constexpr WallTime kNow{Millis(1'700'000'000'000)};
constexpr int kCodecs = 5;
constexpr int32_t kMaxExpanded = 64 << 10;

// Few mutations would get past a batch's CRC, or past a codec's own checks.
enum class Repair { nothing, checksum, compression };

std::string repaired(std::string batch, Repair repair) {
  if (repair == Repair::nothing || batch.size() < BatchHeader::kSize) return batch;
  const auto header = BatchHeader::parse(batch);
  if (repair == Repair::compression && header) {
    const std::string records = batch.substr(BatchHeader::kSize);
    batch.resize(BatchHeader::kSize);
    append_compressed(batch, header->codec, records);
    const Bytes packed(batch.substr(BatchHeader::kSize));
    CHECK(decompress(header->codec, packed, records.size()).value().view() == records);
    if (header->codec != Codec::none && !records.empty()) {
      CHECK(!decompress(header->codec, packed, records.size() - 1));
    }
  }
  store_big_endian(&batch[BatchHeader::kLengthAt],
                   static_cast<int32_t>(batch.size() - BatchHeader::kLeaderEpochAt));
  store_big_endian(&batch[BatchHeader::kCrcAt], crc32c(batch.substr(BatchHeader::kAttributesAt)));
  return batch;
}

Batch sole_batch(std::string_view bytes) {
  const auto batches = split_batches(Bytes(std::string(bytes))).value();
  CHECK(batches.size() == 1 && batches.front().bytes.view() == bytes);
  return batches.front();
}

bool same_content(const Record& one, const Record& other) {
  return std::tie(one.offset, one.key, one.value, one.headers) ==
         std::tie(other.offset, other.key, other.value, other.headers);
}

// A follower or a consumer gets batches that no validation has seen.
void check_as_fetched(const std::string& bytes) {
  for (const Batch& batch : split_batches(Bytes(bytes)).value_or(std::vector<Batch>())) {
    Chain halves(batch.bytes.sub(0, batch.bytes.size() / 4));
    halves.append(batch.bytes.sub(halves.size()));
    CHECK(crc_matches(batch.header, halves));

    const auto records = read_records(batch, kMaxExpanded);
    if (!records) continue;
    for (const Record& record : *records) {
      CHECK(batch.header.base_offset <= record.offset && record.offset < batch.header.end_offset());
    }
    if (const auto marker = read_marker(batch)) {
      CHECK(read_marker(build_marker(*marker, kNow)).value() == *marker);
    }
  }
}

void check_accepted(Batch sent, const Batch& stored, const TopicSettings& topic) {
  const BatchHeader& header = stored.header;
  CHECK(!header.control && header.producer_id == sent.header.producer_id &&
        header.base_sequence == sent.header.base_sequence);
  CHECK(std::cmp_less_equal(header.size, topic.max_message_bytes));
  CHECK(topic.compression == CompressionType::producer
            ? header.codec == sent.header.codec
            : static_cast<int>(header.codec) == static_cast<int>(topic.compression) - 1);

  sent.header.log_append_time = false;  // A producer's claim to it is dropped.
  const std::vector<Record> originals = read_records(sent, kMaxExpanded).value();
  const std::vector<Record> records = read_records(stored, kMaxExpanded).value();
  CHECK(std::ranges::equal(records, originals, same_content));
  CHECK(std::ssize(records) == header.end_offset().value);
  const bool stamped = topic.timestamp_type == TimestampType::log_append_time;
  WallTime latest = kNoTimestamp;
  for (size_t i = 0; i < records.size(); ++i) {
    CHECK(std::cmp_equal(records[i].offset.value, i));
    CHECK(records[i].key || !topic.cleanup.compacts);
    CHECK(records[i].timestamp == (stamped ? kNow : originals[i].timestamp));
    latest = std::max(latest, records[i].timestamp);
  }
  CHECK(header.max_timestamp == latest && latest <= kNow + topic.timestamp_after_max);
  CHECK(std::ranges::equal(read_records(build_batch(records)).value(), records, same_content));
}

}  // namespace

void check(std::string_view input) {
  Choices choices{input};
  const auto repair = static_cast<Repair>(choices.below(3));
  const auto produce_version = static_cast<int16_t>(7 - choices.below(2));
  const TopicSettings topic{
      .cleanup = {.compacts = choices.below(2) == 1},
      .max_message_bytes = 2048,
      .max_decompressed_message_bytes = kMaxExpanded,
      .compression = static_cast<CompressionType>(choices.below(kCodecs + 1)),
      .timestamp_type = static_cast<TimestampType>(choices.below(2)),
  };
  const std::string bytes = repaired(std::string(choices.rest), repair);

  check_as_fetched(bytes);
  const auto accepted = accept_produced(Bytes(bytes), produce_version, topic, kNow);
  if (!accepted) {
    return CHECK(accepted.error().code != ErrorCode::none && is_one_line(accepted.error().message));
  }
  check_accepted(sole_batch(bytes), sole_batch(accepted->bytes.view()), topic);
}

std::vector<std::string> seeds() {
  const std::vector<Record> records = {
      {.timestamp = kNow, .key = Bytes("key"), .value = Bytes(std::string(200, 'v'))},
      {.timestamp = kNow - 5ms, .key = Bytes(""), .headers = {{Bytes("trace"), Bytes("7")}}},
      {.timestamp = kNow + 5ms, .value = Bytes(""), .headers = {{Bytes("flag"), std::nullopt}}},
  };
  std::vector<std::string> inputs;
  const auto add = [&](Repair repair, std::string_view batch) {
    inputs.push_back(std::string{static_cast<char>(repair), 0, 0, 0, 0}.append(batch));
  };
  for (int number = 0; number < kCodecs; ++number) {
    const auto codec = static_cast<Codec>(number);
    const Batch idempotent = build_batch(records, {codec, ProducerId(3), ProducerEpoch(1), 0});
    add(Repair::nothing, idempotent.bytes.view());
    add(Repair::checksum, idempotent.bytes.view());

    Batch plain = build_batch(records);
    plain.header.codec = codec;
    plain.seal();
    add(Repair::compression, plain.bytes.view());
  }
  Batch marker = build_marker({ProducerId(3), ProducerEpoch(1), true, 0}, kNow);
  marker.stamp(Offset(5), LeaderEpoch(0));
  add(Repair::checksum, marker.bytes.view());
  return inputs;
}

}  // namespace highwater::fuzz
