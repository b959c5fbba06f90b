#include "proto/kafka/marker.h"

#include "proto/kafka/integers.h"
#include "proto/kafka/records.h"

namespace highwater::kafka {
namespace {

// Key and value each begin with a version. Then come the type, and the coordinator's epoch.
constexpr int16_t kMarkerVersion = 0;
constexpr int16_t kAbortType = 0;
constexpr int16_t kCommitType = 1;
constexpr size_t kMaxMarkerBytes = 1024;

Bytes marker_field(std::integral auto value) {
  std::string bytes;
  append_big_endian(bytes, kMarkerVersion);
  append_big_endian(bytes, value);
  return Bytes(std::move(bytes));
}

template <std::integral T>
std::optional<T> read_marker_field(const std::optional<Bytes>& bytes) {
  if (!bytes || bytes->size() < sizeof(kMarkerVersion) + sizeof(T)) return std::nullopt;
  return load_big_endian<T>(bytes->data() + sizeof(kMarkerVersion));
}

}  // namespace

Batch build_marker(const Marker& marker, WallTime now) {
  const Record record{.timestamp = now,
                      .key = marker_field(marker.commit ? kCommitType : kAbortType),
                      .value = marker_field(marker.coordinator_epoch)};
  Batch batch = build_batch({&record, 1}, {.producer_id = marker.producer_id,
                                           .producer_epoch = marker.producer_epoch,
                                           .transactional = true});
  batch.header.control = true;
  batch.seal();
  return batch;
}

Result<Marker> read_marker(const Batch& batch) {
  const BatchHeader& header = batch.header;
  const auto records = read_records(batch, kMaxMarkerBytes);
  if (header.control && header.producer_id.valid() && records && records->size() == 1) {
    const auto type = read_marker_field<int16_t>(records->front().key);
    const auto epoch = read_marker_field<int32_t>(records->front().value);
    if (epoch && (type == kAbortType || type == kCommitType)) {
      return Marker{header.producer_id, header.producer_epoch, type == kCommitType, *epoch};
    }
  }
  return fail("the batch at offset {} is not a transaction marker", header.base_offset);
}

}  // namespace highwater::kafka
