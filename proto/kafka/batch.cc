#include "proto/kafka/batch.h"

#include <isa-l/crc.h>

#include <limits>

#include "base/check.h"
#include "proto/kafka/compression.h"
#include "proto/kafka/integers.h"

namespace highwater::kafka {
namespace {

constexpr size_t kLastOffsetDeltaAt = 23;
constexpr size_t kBaseTimestampAt = 27;
constexpr size_t kMaxTimestampAt = 35;
constexpr size_t kProducerIdAt = 43;
constexpr size_t kProducerEpochAt = 51;
constexpr size_t kBaseSequenceAt = 53;
constexpr size_t kRecordCountAt = 57;

constexpr int kCodecBits = 0x07;
constexpr int kLogAppendTimeBit = 0x08;
constexpr int kTransactionalBit = 0x10;
constexpr int kControlBit = 0x20;
constexpr int kDeleteHorizonBit = 0x40;

constexpr uint32_t kCrcSeed = 0xffffffff;

uint32_t extend_crc(uint32_t state, std::string_view bytes) {
  CHECK(bytes.size() <= std::numeric_limits<int>::max());
  // ISA-L only reads the buffer, though it does not say so in its signature.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return crc32_iscsi(data, static_cast<int>(bytes.size()), state);
}

}  // namespace

int32_t BatchHeader::last_sequence() const {
  if (base_sequence < 0) return -1;
  return static_cast<int32_t>((int64_t{base_sequence} + last_offset_delta) &
                              std::numeric_limits<int32_t>::max());
}

Result<BatchHeader> BatchHeader::parse(std::string_view bytes) {
  if (bytes.size() < kSize) return fail("{} bytes are too few for a batch header", bytes.size());
  const char* at = bytes.data();
  if (at[kMagicAt] != kMagic) {
    return fail("the batch has format version {}, and only 2 is known", int{at[kMagicAt]});
  }
  const int64_t size = int64_t{kLeaderEpochAt} + load_big_endian<int32_t>(at + kLengthAt);
  if (size < int64_t{kSize} || size > std::numeric_limits<int32_t>::max()) {
    return fail("a batch cannot have {} bytes", size);
  }
  const int attributes = load_big_endian<int16_t>(at + kAttributesAt);
  const int codec = attributes & kCodecBits;
  if (codec > static_cast<int>(Codec::zstd)) return fail("the batch has unknown codec {}", codec);

  const BatchHeader header{
      .base_offset = Offset(load_big_endian<int64_t>(at)),
      .size = static_cast<size_t>(size),
      .leader_epoch = LeaderEpoch(load_big_endian<int32_t>(at + kLeaderEpochAt)),
      .crc = load_big_endian<uint32_t>(at + kCrcAt),
      .codec = static_cast<Codec>(codec),
      .log_append_time = (attributes & kLogAppendTimeBit) != 0,
      .transactional = (attributes & kTransactionalBit) != 0,
      .control = (attributes & kControlBit) != 0,
      .delete_horizon = (attributes & kDeleteHorizonBit) != 0,
      .last_offset_delta = load_big_endian<int32_t>(at + kLastOffsetDeltaAt),
      .base_timestamp = WallTime(Millis(load_big_endian<int64_t>(at + kBaseTimestampAt))),
      .max_timestamp = WallTime(Millis(load_big_endian<int64_t>(at + kMaxTimestampAt))),
      .producer_id = ProducerId(load_big_endian<int64_t>(at + kProducerIdAt)),
      .producer_epoch = ProducerEpoch(load_big_endian<int16_t>(at + kProducerEpochAt)),
      .base_sequence = load_big_endian<int32_t>(at + kBaseSequenceAt),
      .record_count = load_big_endian<int32_t>(at + kRecordCountAt),
  };
  if (!header.base_offset.valid() || header.last_offset_delta < 0 ||
      header.base_offset.value >= std::numeric_limits<int64_t>::max() - header.last_offset_delta) {
    return fail("a batch cannot have base offset {} and last offset delta {}", header.base_offset,
                header.last_offset_delta);
  }
  return header;
}

uint32_t crc32c(std::string_view bytes) { return ~extend_crc(kCrcSeed, bytes); }

bool crc_matches(const BatchHeader& header, std::string_view batch) {
  if (batch.size() < header.size) return false;
  return crc32c(batch.substr(0, header.size).substr(BatchHeader::kAttributesAt)) == header.crc;
}

bool crc_matches(const BatchHeader& header, const Chain& batch) {
  if (batch.size() < header.size) return false;
  uint32_t state = kCrcSeed;
  size_t position = 0;
  for (const Bytes& piece : batch.pieces()) {
    const size_t from = std::max(position, BatchHeader::kAttributesAt);
    const size_t to = std::min(position + piece.size(), header.size);
    if (from < to) state = extend_crc(state, piece.view().substr(from - position, to - from));
    position += piece.size();
  }
  return ~state == header.crc;
}

void Batch::stamp(Offset base_offset, LeaderEpoch leader_epoch) {
  header.base_offset = base_offset;
  header.leader_epoch = leader_epoch;
  store_big_endian(bytes.unshared_data(), base_offset.value);
  store_big_endian(bytes.unshared_data() + BatchHeader::kLeaderEpochAt, leader_epoch.value);
}

void Batch::seal() {
  CHECK(bytes.size() >= BatchHeader::kSize);
  stamp(header.base_offset, header.leader_epoch);
  header.size = bytes.size();
  const int attributes =
      static_cast<int>(header.codec) | (header.log_append_time ? kLogAppendTimeBit : 0) |
      (header.transactional ? kTransactionalBit : 0) | (header.control ? kControlBit : 0) |
      (header.delete_horizon ? kDeleteHorizonBit : 0);

  char* at = bytes.unshared_data();
  store_big_endian(at + BatchHeader::kLengthAt,
                   static_cast<int32_t>(header.size - BatchHeader::kLeaderEpochAt));
  at[BatchHeader::kMagicAt] = BatchHeader::kMagic;
  store_big_endian(at + BatchHeader::kAttributesAt, static_cast<int16_t>(attributes));
  store_big_endian(at + kLastOffsetDeltaAt, header.last_offset_delta);
  store_big_endian(at + kBaseTimestampAt, header.base_timestamp.time_since_epoch().count());
  store_big_endian(at + kMaxTimestampAt, header.max_timestamp.time_since_epoch().count());
  store_big_endian(at + kProducerIdAt, header.producer_id.value);
  store_big_endian(at + kProducerEpochAt, header.producer_epoch.value);
  store_big_endian(at + kBaseSequenceAt, header.base_sequence);
  store_big_endian(at + kRecordCountAt, header.record_count);
  header.crc = crc32c(bytes.view().substr(BatchHeader::kAttributesAt));
  store_big_endian(at + BatchHeader::kCrcAt, header.crc);
}

Batch Batch::assemble(const BatchHeader& header, std::string_view records) {
  std::string bytes(BatchHeader::kSize, '\0');
  append_compressed(bytes, header.codec, records);
  Batch batch{header, Bytes(std::move(bytes))};
  batch.seal();
  return batch;
}

Result<std::vector<Batch>> split_batches(const Bytes& bytes) {
  std::vector<Batch> batches;
  for (size_t position = 0; bytes.size() - position >= BatchHeader::kSize;) {
    const std::string_view rest = bytes.view().substr(position);
    const auto header = BatchHeader::parse(rest);
    TRY(header);
    if (header->size > rest.size()) break;
    if (!crc_matches(*header, rest)) {
      return fail("the batch at offset {} does not match its CRC", header->base_offset);
    }
    batches.push_back({*header, bytes.sub(position, header->size)});
    position += header->size;
  }
  return batches;
}

}  // namespace highwater::kafka
