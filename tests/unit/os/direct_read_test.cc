#include "base/os/direct_read.h"

#include "base/os/posix_disk.h"
#include "base/os/posix_file.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

struct ColdBacklog : LoopTest {
  static constexpr size_t kLength = 1'000'003;

  void SetUp() override {
    ASSERT_TRUE(file->append(Chain(Bytes(content))));
    ASSERT_TRUE(file->sync());
    file->drop_clean_pages();
    if (file->seems_cached(0, kLength)) GTEST_SKIP() << "this file system lives in memory";
  }

  const std::string content = noise(3'000'001);
  std::unique_ptr<PosixDisk> disk = PosixDisk::lock(loop, directory.path).value();
  std::shared_ptr<PosixFile> file = std::static_pointer_cast<PosixFile>(*disk->create("log"));
};

TEST_F(ColdBacklog, IsReadFromAnyPositionAndStaysOutOfThePageCache) {
  for (const size_t position : {size_t{0}, size_t{4095}, size_t{8192}, content.size() - kLength}) {
    EXPECT_TRUE(file->read_direct(position, kLength).value().view() ==
                content.substr(position, kLength));
    EXPECT_FALSE(file->seems_cached(position, 1));
  }
  EXPECT_FALSE(file->read_direct(content.size() - kLength + 1, kLength));
}

TEST_F(ColdBacklog, IsReadFromItsOwnFileAfterAnotherTookItsName) {
  ASSERT_TRUE(disk->create("cleaned").value()->append(Chain(Bytes(std::string(kLength, 'x')))));
  ASSERT_TRUE(disk->rename("cleaned", "log"));
  EXPECT_TRUE(file->read_direct(0, kLength).value().view() == content.substr(0, kLength));
}

TEST_F(ColdBacklog, IsLeftToThePageCacheWhileUnsentRepliesHoldTheMemory) {
  std::vector<Bytes> unsent(kMaxDirectReadMemory / kLength);
  for (Bytes& bytes : unsent) bytes = file->read_direct(0, kLength).value();
  EXPECT_FALSE(file->read_direct(0, kLength));
  unsent.pop_back();
  EXPECT_TRUE(file->read_direct(0, kLength));
}

TEST_F(ColdBacklog, IsLeftToThePageCacheIfItIsShortOrThereAlready) {
  EXPECT_FALSE(file->read_direct(0, kLeastDirectReadBytes - 1));
  ASSERT_TRUE(file->read(0, kLength));
  EXPECT_FALSE(file->read_direct(0, kLength));
}

}  // namespace
}  // namespace highwater::os
