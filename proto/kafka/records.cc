#include "proto/kafka/records.h"

#include "base/check.h"
#include "proto/kafka/compression.h"
#include "proto/kafka/record_view.h"

namespace highwater::kafka {
namespace {

void append_sized(std::string& out, std::string_view bytes) {
  append_signed_varint(out, static_cast<int64_t>(bytes.size()));
  out += bytes;
}

void append_nullable(std::string& out, const std::optional<Bytes>& bytes) {
  bytes ? append_sized(out, bytes->view()) : append_signed_varint(out, -1);
}

void append_record_fields(std::string& out, const Record& record, const BatchHeader& header) {
  const uint64_t timestamp_delta =
      static_cast<uint64_t>(record.timestamp.time_since_epoch().count()) -
      static_cast<uint64_t>(header.base_timestamp.time_since_epoch().count());
  out.push_back('\0');  // The attributes.
  append_signed_varint(out, static_cast<int64_t>(timestamp_delta));
  append_signed_varint(out, header.record_count);
  append_nullable(out, record.key);
  append_nullable(out, record.value);
  append_signed_varint(out, std::ssize(record.headers));
  for (const auto& [key, value] : record.headers) {
    append_sized(out, key.view());
    append_nullable(out, value);
  }
}

}  // namespace

Batch build_batch(std::span<const Record> records, const BatchOptions& options) {
  CHECK(!records.empty());
  BatchHeader header{
      .base_offset = Offset(0),
      .codec = options.codec,
      .transactional = options.transactional,
      .last_offset_delta = static_cast<int32_t>(records.size() - 1),
      .base_timestamp = records.front().timestamp,
      .max_timestamp = kNoTimestamp,
      .producer_id = options.producer_id,
      .producer_epoch = options.producer_epoch,
      .base_sequence = options.base_sequence,
  };
  std::string encoded;
  std::string fields;
  for (const Record& record : records) {
    fields.clear();
    append_record_fields(fields, record, header);
    append_sized(encoded, fields);
    header.max_timestamp = std::max(header.max_timestamp, record.timestamp);
    ++header.record_count;
  }
  return Batch::assemble(header, encoded);
}

Result<std::vector<Record>> read_records(const Batch& batch, size_t max_expanded_bytes) {
  const BatchHeader& header = batch.header;
  const auto expanded =
      decompress(header.codec, batch.bytes.sub(BatchHeader::kSize), max_expanded_bytes);
  TRY(expanded);
  const auto share = [&](NullableView part) -> std::optional<Bytes> {
    if (!part) return std::nullopt;
    return expanded->sub(part->data() - expanded->data(), part->size());
  };

  std::vector<Record> records;
  for (std::string_view rest = expanded->view(); !rest.empty();) {
    Record& record = records.emplace_back();
    RecordView view;
    const bool whole = take_record(rest, view, [&](std::string_view key, NullableView value) {
      record.headers.push_back({*share(key), share(value)});
    });
    if (!whole || view.offset_delta < 0 || view.offset_delta > header.last_offset_delta) {
      return fail("record {} of the batch at offset {} is malformed", records.size() - 1,
                  header.base_offset);
    }
    record.offset = header.base_offset + view.offset_delta;
    record.timestamp =
        header.log_append_time ? header.max_timestamp : view.timestamp(header.base_timestamp);
    record.key = share(view.key);
    record.value = share(view.value);
  }
  if (std::ssize(records) != header.record_count) {
    return fail("the batch at offset {} claims {} records and holds {}", header.base_offset,
                header.record_count, records.size());
  }
  return records;
}

}  // namespace highwater::kafka
