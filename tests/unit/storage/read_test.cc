// Reading a log: limits, damage, and the descriptors that it takes.

#include "tests/unit/storage/rig.h"

namespace highwater::storage {
namespace {

TEST(Read, GivesWholeBatchesWithinBothLimits) {
  LogRig rig;
  Log& log = rig.create();
  rig.append(10, {.records = 2});
  const size_t size = log.size_bytes() / 10;

  const Records records = *rig.read({Offset(3), Offset(9), SIZE_MAX, false, true});
  EXPECT_EQ(records.range.position, size);
  EXPECT_EQ(records.range.length, 3 * size);
  EXPECT_EQ(records.end, Offset(8));
  EXPECT_EQ(rig.read({Offset(0), kNoLimit, 3 * size - 1, false})->end, Offset(4));
  EXPECT_EQ(rig.read({Offset(0), kNoLimit, 1, false})->size(), 0);
  EXPECT_EQ(rig.read({Offset(0), kNoLimit, 1, true})->size(), size);
  EXPECT_EQ(rig.read({Offset(20), kNoLimit, size, true})->size(), 0);
  EXPECT_FALSE(rig.read({Offset(21), kNoLimit, size, true}));
}

TEST(Read, ReadsLittleAnywhereInASegmentWhoseIndexWasThinned) {
  LogRig rig;
  Log& log = rig.create({.index_interval_bytes = 0});
  rig.append(1);
  kafka::Batch batch = rig.batch(Offset(0));
  for (int i = 1; i < 17'000; ++i) {
    batch.stamp(log.log_end_offset(), LeaderEpoch(0));
    ASSERT_TRUE(log.append(batch));
  }
  for (const int64_t from : {1, 8'191, 16'500, 16'990}) {
    const uint64_t before = rig.disk.bytes_read;
    const Records records = *rig.read({Offset(from), Offset(from + 5), SIZE_MAX, true, true});
    EXPECT_EQ(records.range.position, from * 100);
    EXPECT_EQ(records.range.length, 500);
    EXPECT_LT(rig.disk.bytes_read - before, 2000);
  }
}

// Another program may change a cached page, or bring it back from a disk on which it has rotted.
TEST(Read, ChecksEvenWhatWasJustWrittenAndReadAndIsStillCached) {
  LogRig rig;
  rig.create();
  rig.append(1000, {.value_size = 1000});
  const ReadRequest request{Offset(0), kNoLimit, 200'000, true, true};
  for (int round = 0; round < 2; ++round) {
    const uint64_t before = rig.disk.bytes_read;
    const size_t served = rig.read(request).value().range.length;
    EXPECT_GT(served, 190'000);
    EXPECT_GE(rig.disk.bytes_read - before, served);
  }

  rig.disk.flip_bit(LogRig::path(0), 100'000);
  EXPECT_FALSE(rig.read(request));
  EXPECT_TRUE(rig.log().damaged());
}

TEST(Descriptors, AClosedSegmentNeedsNoneAndActiveOnesShareThem) {
  LogRig rig;
  rig.disk.descriptors = 16;
  const auto partition = [](int index) {
    return PartitionId{kOrders.topic, PartitionIndex(index)};
  };
  for (int i = 0; i < 30; ++i) rig.create({.segment_bytes = 200}, partition(i));
  rig.append(100);
  EXPECT_EQ(rig.disk.open_files(), 1);
  for (int round = 0; round < 2; ++round) {
    for (int i = 1; i < 30; ++i) rig.append(1, {}, partition(i));
  }

  rig.start();
  EXPECT_EQ(rig.disk.open_files(), 0);
  EXPECT_EQ(rig.read_all().size(), 100 * 100);
  EXPECT_EQ(rig.log(partition(29)).log_end_offset(), Offset(2));
  EXPECT_EQ(rig.seen(EventKind::write_refused), 0);
}

TEST(Descriptors, RepliesThatNobodyReadsHoldOnlySome) {
  LogRig rig;
  rig.disk.descriptors = 16;
  rig.create({.segment_bytes = 100});
  rig.append(30);
  std::vector<Records> unread;
  for (int offset = 0; offset < 30; ++offset) {
    unread.push_back(rig.read({Offset(offset), kNoLimit, SIZE_MAX, true, true}).value());
    EXPECT_EQ(unread.back().size(), 100);
  }
  const auto is_range = [](const Records& records) { return records.range.file != nullptr; };
  EXPECT_EQ(std::ranges::count_if(unread, is_range), 4);

  unread.clear();
  EXPECT_TRUE(is_range(*rig.read({Offset(0), kNoLimit, SIZE_MAX, true, true})));
}

}  // namespace
}  // namespace highwater::storage
