#include "testbed/sim/world/disk.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

namespace highwater::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct DiskBench {
  explicit DiskBench(uint64_t seed = 1) : disk(scheduler, seed) { disk.attach(process); }

  static Chain chain(const std::string& text) { return Chain(Bytes(text)); }
  static Disk::Done must_succeed() {
    return [](const Result<>& result) { EXPECT_TRUE(result); };
  }

  std::shared_ptr<File> synced_file(const std::string& path, const std::string& text) {
    auto file = disk.create(path).value();
    EXPECT_TRUE(file->append(chain(text)));
    disk.sync(file, must_succeed());
    disk.sync_directory("", must_succeed());
    scheduler.run_for(1s);
    return file;
  }

  Scheduler scheduler;
  std::shared_ptr<Process> process = std::make_shared<Process>(scheduler);
  SimDisk disk;
};

TEST(SimDisk, ASyncCoversOnlyWhatWasWrittenBeforeIt) {
  DiskBench bench;
  const auto file = bench.synced_file("a", "one ");
  ASSERT_TRUE(file->append(bench.chain("two ")));
  bench.disk.sync(file, bench.must_succeed());
  ASSERT_TRUE(file->append(bench.chain("three")));
  bench.scheduler.run_for(1s);

  bench.disk.power_cut(Loss::everything);
  EXPECT_EQ(bench.disk.contents("a"), "one two ");
}

TEST(SimDisk, ASyncedFileIsLostWithoutItsDirectoryEntry) {
  DiskBench bench;
  const auto file = bench.disk.create("a").value();
  ASSERT_TRUE(file->append(bench.chain("one")));
  bench.disk.sync(file, bench.must_succeed());
  bench.scheduler.run_for(1s);

  bench.disk.power_cut(Loss::everything);
  EXPECT_THAT(bench.disk.files(), IsEmpty());
}

TEST(SimDisk, PowerCutsKeepDropAndTearUnsyncedSectors) {
  const std::string synced(700, 's');
  const std::string unsynced(2000, 'u');
  std::set<std::string> outcomes;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    DiskBench bench(seed);
    ASSERT_TRUE(bench.synced_file("a", synced)->append(bench.chain(unsynced)));
    bench.disk.power_cut();

    const std::string_view left = bench.disk.contents("a");
    ASSERT_TRUE(left.starts_with(synced));
    const std::string_view tail = left.substr(synced.size());
    ASSERT_LE(tail.size(), unsynced.size());
    if (unsynced.starts_with(tail)) {
      outcomes.insert(tail.empty() ? "lost" : tail == unsynced ? "kept" : "short");
    }
    if (tail.find(std::string(512, '\0') + 'u') != tail.npos) outcomes.insert("hole");
    if (tail.find_first_not_of(std::string("u\0", 2)) != tail.npos) outcomes.insert("garbage");
  }
  EXPECT_THAT(outcomes, ElementsAre("garbage", "hole", "kept", "lost", "short"));
}

TEST(SimDisk, AnUnsyncedTruncationMayBeUndoneUnderNewBytes) {
  std::set<std::string> outcomes;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    DiskBench bench(seed);
    const auto file = bench.synced_file("a", "keep-old-old");
    ASSERT_TRUE(file->truncate(5));
    ASSERT_TRUE(file->append(bench.chain("new")));
    bench.disk.power_cut();
    outcomes.emplace(bench.disk.contents("a"));
  }
  EXPECT_THAT(outcomes, testing::Each(testing::StartsWith("keep-")));
  EXPECT_THAT(outcomes,
              testing::IsSupersetOf({"keep-", "keep-new", "keep-old-old", "keep-new-old"}));
}

TEST(SimDisk, RenamesAreUndoneOneByOneButNeverByHalves) {
  std::set<std::vector<std::string>> outcomes;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    DiskBench bench(seed);
    bench.synced_file("a", "one");
    ASSERT_TRUE(bench.disk.rename("a", "b"));
    ASSERT_TRUE(bench.disk.rename("b", "c"));
    bench.disk.power_cut();
    outcomes.insert(bench.disk.files());
  }
  EXPECT_THAT(outcomes, ElementsAre(ElementsAre("a"), ElementsAre("b"), ElementsAre("c")));
}

TEST(SimDisk, ARemovedFileStaysReadableAndComesBackUnlessSynced) {
  DiskBench bench;
  const auto file = bench.synced_file("a", "one");
  bench.disk.remove("a", bench.must_succeed());
  EXPECT_THAT(bench.disk.files(), ElementsAre("a"));
  bench.scheduler.run_for(1s);
  EXPECT_THAT(bench.disk.files(), IsEmpty());
  EXPECT_EQ(file->read(0, 3)->view(), "one");
  EXPECT_FALSE(file->read(1, 3));

  bench.disk.power_cut(Loss::everything);
  EXPECT_EQ(bench.disk.contents("a"), "one");
}

TEST(SimDisk, ADeadProcessMayFinishItsWorkOnlyUntilTheNextOneStarts) {
  std::set<size_t> files_left;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    DiskBench bench(seed);
    bench.synced_file("a", "one");
    bench.disk.remove("a", [](const Result<>&) { FAIL(); });
    bench.process->end();
    const bool restarted = seed % 2 == 0;
    if (restarted) bench.disk.attach(std::make_shared<Process>(bench.scheduler));
    bench.scheduler.run_for(1s);
    if (restarted) {
      EXPECT_THAT(bench.disk.files(), ElementsAre("a"));
    } else {
      files_left.insert(bench.disk.files().size());
    }
  }
  EXPECT_THAT(files_left, ElementsAre(0, 1));
}

TEST(SimDisk, SlowCallsFinishInAnyOrder) {
  DiskBench bench;
  std::vector<int> order;
  for (int i = 0; i < 20; ++i) {
    bench.disk.sync_directory("", [&order, i](const Result<>&) { order.push_back(i); });
  }
  bench.scheduler.run_for(1s);
  EXPECT_EQ(order.size(), 20);
  EXPECT_FALSE(std::ranges::is_sorted(order));
}

TEST(SimDisk, Faults) {
  DiskBench bench;
  const auto file = bench.synced_file("a", "one");

  bench.disk.full = true;
  EXPECT_FALSE(file->append(bench.chain("two")));
  EXPECT_FALSE(bench.disk.create("b"));
  EXPECT_FALSE(bench.disk.make_directory("d"));
  EXPECT_TRUE(bench.disk.flip_bit("a", 0, 5));
  EXPECT_FALSE(bench.disk.flip_bit("a", 3));
  EXPECT_EQ(bench.disk.contents("a"), "One");

  bench.disk.fail_syncs = true;
  bool failed = false;
  bench.disk.sync(file, [&](const Result<>& result) { failed = !result; });
  bench.scheduler.run_for(1s);
  EXPECT_TRUE(failed);

  bench.disk.wipe();
  EXPECT_THAT(bench.disk.files(), IsEmpty());
}

}  // namespace
}  // namespace highwater::sim
