#include <sys/resource.h>

#include <fstream>
#include <future>

#include "base/os/posix_disk.h"
#include "base/os/rocks_store.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

Chain chain_of(std::string text) { return Chain(Bytes(std::move(text))); }

std::string content_of(const File& file) {
  return std::string(file.read(0, file.size()).value().view());
}

struct DataDirectory : LoopTest {
  const std::filesystem::path root = directory.path / "not" / "yet";
  std::unique_ptr<PosixDisk> disk = PosixDisk::lock(loop, root).value();
};

TEST_F(DataDirectory, HasOneHolderAtATime) {
  EXPECT_EQ(error_of(PosixDisk::lock(loop, root)),
            "the data directory " + root.string() + " is locked by another process");
  disk.reset();
  EXPECT_TRUE(PosixDisk::lock(loop, root));
}

TEST_F(DataDirectory, CannotBeAFile) {
  std::ofstream(directory.path / "file") << "text";
  EXPECT_THAT(error_of(PosixDisk::lock(loop, directory.path / "file")),
              testing::StartsWith("cannot create directory " + (directory.path / "file").string()));
}

TEST_F(DataDirectory, FilesKeepWhatWasAppendedAndTruncated) {
  const std::string content = noise(3000);
  Chain more_pieces_than_one_call_takes;
  for (const char byte : content)
    more_pieces_than_one_call_takes.append(Bytes(std::string(1, byte)));
  const auto file = disk->create("log").value();
  ASSERT_TRUE(file->append(more_pieces_than_one_call_takes));
  ASSERT_TRUE(file->truncate(2500));
  ASSERT_TRUE(file->append(chain_of("end")));
  EXPECT_TRUE(await<Result<>>([&](auto done) { disk->sync(file, done); }));

  EXPECT_EQ(content_of(*disk->open("log").value()), content.substr(0, 2500) + "end");
  const auto slowly = await<Result<Bytes>>(
      [&](auto done) { disk->offload(Work::read, [file] { return file->read(2500, 3); }, done); });
  EXPECT_EQ(slowly.value().view(), "end");
  EXPECT_THAT(error_of(file->read(2500, 4)), testing::HasSubstr("the file ends first"));
  EXPECT_FALSE(file->read(1, SIZE_MAX));
  EXPECT_EQ(disk->create("log").value()->size(), 0U);
}

TEST_F(DataDirectory, AnAppendThatFailsHalfwayLeavesTheFileAsItWas) {
  const auto file = disk->create("log").value();
  ASSERT_TRUE(file->append(chain_of("kept")));
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{100, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto outcome = file->append(chain_of(noise(200)));
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &usual), 0);

  EXPECT_EQ(error_of(outcome), "cannot write " + (root / "log").string() + ": File too large");
  EXPECT_EQ(std::filesystem::file_size(root / "log"), 4U);
  ASSERT_TRUE(file->append(chain_of(", and more")));
  EXPECT_EQ(content_of(*file), "kept, and more");
}

TEST_F(DataDirectory, ListsRenamesAndRemoves) {
  ASSERT_TRUE(disk->make_directory("orders-0"));
  ASSERT_TRUE(disk->make_directory("orders-0"));
  const auto file = disk->create("orders-0/b").value();
  ASSERT_TRUE(file->append(chain_of("still readable")));
  ASSERT_TRUE(disk->create("orders-0/lock"));
  ASSERT_TRUE(disk->rename("orders-0/b", "orders-0/z"));
  EXPECT_TRUE(await<Result<>>([&](auto done) { disk->sync_directory("", done); }));
  EXPECT_THAT(disk->list("").value(), testing::ElementsAre("orders-0"));
  EXPECT_THAT(disk->list("orders-0").value(), testing::ElementsAre("lock", "z"));

  EXPECT_TRUE(await<Result<>>([&](auto done) { disk->remove("orders-0", done); }));
  EXPECT_TRUE(await<Result<>>([&](auto done) { disk->remove("orders-0", done); }));
  EXPECT_EQ(content_of(*file), "still readable");
  EXPECT_THAT(error_of(disk->open("orders-0/z")), testing::HasSubstr("orders-0/z: No such file"));
  EXPECT_FALSE(disk->list("orders-0"));
  EXPECT_FALSE(disk->rename("orders-0", "other"));
  EXPECT_FALSE(await<Result<>>([&](auto done) { disk->sync_directory("orders-0", done); }));
}

TEST_F(DataDirectory, EachKindOfJobRunsOutsideTheLockAndBesideSlowOnesOfAnotherKind) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  in_turn([&] {
    for (int i = 0; i < 100; ++i) {
      loop.offload(Loop::Pool::sync, [released] { released.wait(); }, [] {});
      disk->run(Work::bulk, [released] { released.wait(); }, [] {});
    }
  });
  for (const Work work : {Work::brief, Work::metadata, Work::read, Work::compute}) {
    EXPECT_FALSE(await<bool>(
        [&](auto done) { disk->offload(work, [this] { return loop.in_turn(); }, done); }));
  }
  release.set_value();
}

struct RealStore : LoopTest {
  using Entries = std::map<std::string, std::string>;

  Result<> write(const StoreBatch& batch) {
    return await<Result<>>([&](auto done) { store->write(batch, done); });
  }

  const std::filesystem::path path = directory.path / kStoreDirectory;
  std::optional<RocksStore> store{std::in_place, loop, path};
  std::vector<int> completed;
};

TEST_F(RealStore, TouchesNothingUntilItIsWritten) {
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_EQ(store->load("").value(), Entries());
  EXPECT_FALSE(std::filesystem::exists(path));
  ASSERT_TRUE(write({.puts = {{"a", "0"}}}));
  EXPECT_TRUE(std::filesystem::exists(path));
}

TEST_F(RealStore, AppliesAndCompletesBatchesInOrder) {
  constexpr int kBatches = 300;
  for (int i = 0; i < kBatches; ++i) {
    in_turn([&] {
      store->write({.erasures = {{"log/", "log0"}}, .puts = {{fmt::format("log/{}", i), "entry"}}},
                   [this, i](Result<> outcome) { completed.push_back(outcome ? i : -1); });
    });
  }
  ASSERT_TRUE(eventually([&] { return completed.size() == kBatches; }));
  for (int i = 0; i < kBatches; ++i) ASSERT_EQ(completed[i], i);
  EXPECT_EQ(store->load("log/").value(), (Entries{{"log/299", "entry"}}));
}

TEST_F(RealStore, KeepsItsEntriesWhenReopened) {
  ASSERT_TRUE(write({.puts = {{"a", "0"}, {"b1", "1"}, {"b2", "2"}, {"b3", "3"}, {"c", "4"}}}));
  ASSERT_TRUE(write({.erasures = {{"b1", "b3"}, {"c", "c"}, {"z", "a"}}, .puts = {{"b2", "new"}}}));
  ASSERT_TRUE(write({}));
  stop_loop();
  store.emplace(loop, path);
  EXPECT_EQ(store->load("b").value(), (Entries{{"b2", "new"}, {"b3", "3"}}));
  EXPECT_EQ(store->load("").value().size(), 4U);
}

TEST_F(RealStore, StoresNothingAfterABatchThatFailed) {
  std::ofstream(path) << "in the way";
  EXPECT_THAT(error_of(write({.puts = {{"first", ""}}})), testing::HasSubstr(path.string()));
  std::filesystem::remove(path);
  EXPECT_FALSE(write({.puts = {{"second", ""}}}));
  EXPECT_EQ(store->load("").value(), Entries());
}

}  // namespace
}  // namespace highwater::os
