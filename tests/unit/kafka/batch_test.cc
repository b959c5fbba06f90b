#include "proto/kafka/integers.h"
#include "tests/unit/kafka/samples.h"

namespace highwater::kafka {
namespace {

using testing::HasSubstr;

TEST(Crc, GivesTheStandardCheckValue) {
  EXPECT_EQ(crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(crc32c(""), 0);
}

TEST(Crc, NoticesEveryChangedByteThatItCoversHoweverTheBatchIsSplit) {
  const Batch batch = build_batch(three_records());
  for (size_t changed = 0; changed < batch.bytes.size(); ++changed) {
    Bytes bytes = copy_of(batch.bytes.view());
    bytes.unshared_data()[changed] ^= 1;
    const bool covered = changed >= BatchHeader::kAttributesAt;
    ASSERT_EQ(crc_matches(batch.header, bytes.view()), !covered) << changed;
    for (size_t cut = 0; cut <= bytes.size(); cut += 5) {
      Chain chain(bytes.sub(0, cut));
      chain.append(bytes.sub(cut));
      ASSERT_EQ(crc_matches(batch.header, chain), !covered) << changed << " " << cut;
    }
  }
  EXPECT_FALSE(crc_matches(batch.header, batch.bytes.view().substr(0, 10)));
  EXPECT_FALSE(crc_matches(batch.header, Chain(batch.bytes.sub(0, 10))));
}

TEST(BatchHeader, ReadsWhatWasBuiltAndStamped) {
  Batch batch = build_batch(three_records(), {Codec::lz4, ProducerId(9), ProducerEpoch(2), 40});
  batch.stamp(Offset(100), LeaderEpoch(6));

  const BatchHeader header = BatchHeader::parse(batch.bytes.view()).value();
  EXPECT_EQ(header.base_offset, Offset(100));
  EXPECT_EQ(header.end_offset(), Offset(103));
  EXPECT_EQ(header.leader_epoch, LeaderEpoch(6));
  EXPECT_EQ(header.size, batch.bytes.size());
  EXPECT_EQ(header.codec, Codec::lz4);
  EXPECT_EQ(header.base_timestamp, kNow);
  EXPECT_EQ(header.max_timestamp, kNow + 5ms);
  EXPECT_EQ(header.producer_id, ProducerId(9));
  EXPECT_EQ(header.producer_epoch, ProducerEpoch(2));
  EXPECT_EQ(header.last_sequence(), 42);
  EXPECT_EQ(header.record_count, 3);
  EXPECT_TRUE(crc_matches(header, batch.bytes.view()));
  EXPECT_EQ(read_records(batch)->back().offset, Offset(102));
}

TEST(BatchHeader, SequencesWrapToZero) {
  const BatchHeader header{.last_offset_delta = 2, .base_sequence = INT32_MAX - 1};
  EXPECT_EQ(header.last_sequence(), 0);
  EXPECT_EQ(BatchHeader{.last_offset_delta = 2}.last_sequence(), -1);
}

TEST(BatchHeader, RefusesImpossibleValues) {
  const auto failure_with = [](size_t position, auto value) {
    Batch batch = build_batch(three_records());
    store_big_endian(batch.bytes.unshared_data() + position, value);
    return failure_of(BatchHeader::parse(batch.bytes.view()));
  };
  EXPECT_THAT(failure_of(BatchHeader::parse(std::string(60, '\2'))), HasSubstr("too few"));
  EXPECT_THAT(failure_with(BatchHeader::kMagicAt, int8_t{3}), HasSubstr("format version 3"));
  EXPECT_THAT(failure_with(BatchHeader::kLengthAt, 48), HasSubstr("cannot have 60 bytes"));
  EXPECT_THAT(failure_with(BatchHeader::kLengthAt, -1), HasSubstr("cannot have"));
  EXPECT_THAT(failure_with(BatchHeader::kLengthAt, INT32_MAX), HasSubstr("cannot have"));
  EXPECT_THAT(failure_with(BatchHeader::kAttributesAt, int16_t{5}), HasSubstr("codec 5"));
  EXPECT_THAT(failure_with(BatchHeader::kAttributesAt + 2, -1), HasSubstr("offset delta -1"));
  EXPECT_THAT(failure_with(0, int64_t{-1}), HasSubstr("base offset -1"));
  EXPECT_THAT(failure_with(0, INT64_MAX - 2), HasSubstr("base offset"));
}

TEST(SplitBatches, LeavesOutAPartialBatchAndRefusesADamagedOne) {
  const std::string one(build_batch(three_records()).bytes.view());
  Bytes two(one + one);
  for (size_t size = 0; size <= two.size(); ++size) {
    ASSERT_EQ(split_batches(two.sub(0, size)).value().size(), size / one.size());
  }
  two.unshared_data()[two.size() - 1] ^= 1;
  EXPECT_THAT(failure_of(split_batches(two)), HasSubstr("CRC"));
}

TEST(Records, ComeBackInEveryCodec) {
  for (const Codec codec : kEveryCodec) {
    expect_same_records(build_batch(three_records(), {codec}), three_records());
  }
}

TEST(Records, KeepTimestampsThatAreAsFarApartAsCanBe) {
  auto records = three_records();
  records[0].timestamp = WallTime::min();
  records[1].timestamp = WallTime::max();
  expect_same_records(build_batch(records), records);
}

TEST(Records, AreRefusedWhenCutAtAnyLength) {
  const Batch whole = build_batch(three_records());
  for (size_t size = BatchHeader::kSize; size < whole.bytes.size(); ++size) {
    ASSERT_FALSE(read_records({whole.header, whole.bytes.sub(0, size)})) << size;
  }
}

}  // namespace
}  // namespace highwater::kafka
