// Whatever happens to a store's files, it gives back all that it synced or says that it is damaged.

#include "base/world/store_damage.h"

#include <deque>
#include <fstream>

#include "base/os/rocks_store.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

using testing::HasSubstr;

struct DamagedStore : LoopTest {
  using Entries = std::map<std::string, std::string>;
  using Path = std::filesystem::path;

  static std::string read_file(const Path& file) {
    std::ifstream in(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  static void write_file(const Path& file, const std::string& bytes) {
    std::ofstream(file, std::ios::binary) << bytes;
  }
  static Entries files_in(const Path& folder) {
    Entries files;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      files[file.path().filename()] = read_file(file);
    }
    return files;
  }

  // One run of a process. The next one moves these entries from the write-ahead log to a table.
  Result<> write_each(const std::vector<StoreBatch>& batches) {
    store = &opened.emplace_back(loop, path);
    return write_more(batches);
  }
  Result<> write_more(const std::vector<StoreBatch>& batches) {
    for (const StoreBatch& batch : batches) {
      TRY(await<Result<>>([&](auto done) { store->write(batch, done); }));
    }
    return {};
  }
  // The loop still refers to a store that it has run, so a run ends by leaving it its old files.
  void end_run() {
    const Path left = directory.path / fmt::format("left-{}", opened.size());
    std::filesystem::rename(path, left);
    path = directory.path / fmt::format("run-{}", opened.size()) / "metadata";
    std::filesystem::create_directories(path);
    std::filesystem::copy(left, path);
  }

  // It has a table, and three writes in its write-ahead log.
  void fill() {
    ASSERT_TRUE(write_each({{.puts = {{"a", "1"}, {"b", "2"}, {"c", "3"}}}}));
    end_run();
    ASSERT_TRUE(write_each({{.erasures = {{"b", "c"}}}, {.puts = {{"d", "4"}}}}));
    before_last_write = files_in(path);
    ASSERT_TRUE(write_more({{.puts = {{"d", "5"}}}}));
    end_run();
  }

  Path file_like(std::string_view part) const {
    for (const auto& [name, bytes] : files_in(path)) {
      if (name.contains(part)) return path / name;
    }
    ADD_FAILURE() << "no file is like " << part;
    return {};
  }

  Entries load() { return RocksStore(loop, path).load("").value_or(Entries{{"refused", ""}}); }
  static bool is_damage(const Entries& entries) {
    return entries.size() == 1 && entries.contains(kStoreDamageKey);
  }

  const Entries whole{{"a", "1"}, {"c", "3"}, {"d", "5"}};
  Path path = directory.path / "metadata";
  std::deque<RocksStore> opened;
  RocksStore* store = nullptr;
  Entries before_last_write;
};

TEST_F(DamagedStore, NoFlippedBitChangesItsEntriesUnnoticed) {
  fill();
  for (const std::string part : {".log", ".sst", "MANIFEST", "CURRENT", "SYNCED"}) {
    const Path file = file_like(part);
    const std::string bytes = read_file(file);
    for (size_t position = 0; position < bytes.size(); position += part == ".sst" ? 5 : 1) {
      std::string flipped = bytes;
      flipped[position] = static_cast<char>(flipped[position] ^ (1 << position % 8));
      write_file(file, flipped);
      const Entries found = load();
      ASSERT_TRUE(is_damage(found) || found == whole) << "byte " << position << " of " << file;
      ASSERT_TRUE(part != "SYNCED" || found == whole) << "byte " << position << " of " << file;
    }
    write_file(file, bytes);
  }
  EXPECT_EQ(load(), whole);
}

TEST_F(DamagedStore, ATornWriteThatLooksLikeARecordOfARecycledLogIsNoDamage) {
  fill();
  const Path log = file_like(".log");
  const std::string bytes = read_file(log);
  for (const int type : {5, 6, 7, 8, 11, 131}) {
    write_file(log, bytes + std::string(6, '\0') + static_cast<char>(type) + "garbage");
    ASSERT_EQ(load(), whole) << "type " << type;
  }
  ASSERT_TRUE(write_each({{}}));  // Opening it for writing reads the log again.
}

// The bytes of these values look like such records wherever one is wrongly expected.
TEST_F(DamagedStore, ALogOfManyBlocksIsReadAsItWasWritten) {
  Entries written;
  for (const size_t size : {10, 32'700, 3, 100'000, 32'761, 300}) {
    const std::string key = std::to_string(size);
    written[key] = std::string(size, '\5');
    const StoreBatch batch{.puts = {{key, written[key]}}};
    ASSERT_TRUE(store == nullptr ? write_each({batch}) : write_more({batch}));
  }
  end_run();
  EXPECT_EQ(load(), written);
}

TEST_F(DamagedStore, NoShortenedOrMissingFileChangesItsEntriesUnnoticed) {
  fill();
  for (const auto& [name, bytes] : files_in(path)) {
    const size_t step = bytes.size() > 500 ? bytes.size() / 10 : 1;
    for (size_t size = 0; size < bytes.size(); size += step) {
      write_file(path / name, bytes.substr(0, size));
      const Entries found = load();
      ASSERT_TRUE(is_damage(found) || found == whole) << size << " bytes of " << name;
    }
    std::filesystem::remove(path / name);
    const Entries found = load();
    ASSERT_TRUE(is_damage(found) || found == whole) << "without " << name;
    write_file(path / name, bytes);
  }
}

TEST_F(DamagedStore, ATornWriteThatWasNeverReportedIsNoDamage) {
  fill();
  const Path log = file_like(".log");
  const std::string bytes = read_file(log);
  write_file(path / "SYNCED", before_last_write["SYNCED"]);
  const Entries earlier{{"a", "1"}, {"c", "3"}, {"d", "4"}};
  for (size_t size = before_last_write[log.filename()].size(); size < bytes.size(); ++size) {
    const size_t rest = bytes.size() - size;
    for (const std::string& tail : {std::string(), std::string(rest, '\0'), noise(rest, size)}) {
      if (bytes.substr(size) == tail) continue;
      write_file(log, bytes.substr(0, size) + tail);
      ASSERT_EQ(load(), earlier) << "torn at byte " << size;
    }
  }
  ASSERT_TRUE(write_each({{.puts = {{"d", "5"}}}}));
  end_run();
  EXPECT_EQ(load(), whole);
}

TEST_F(DamagedStore, OneOfAnEarlierReleaseTellsABadRecordFromAnUnfinishedOne) {
  fill();
  std::filesystem::remove(path / "SYNCED");
  EXPECT_EQ(load(), whole);
  const Path log = file_like(".log");
  std::string bytes = read_file(log);
  write_file(log, bytes.substr(0, bytes.size() - 1));
  EXPECT_EQ(load().at("d"), "4");
  bytes[10] ^= 1;
  write_file(log, bytes);
  EXPECT_TRUE(is_damage(load()));
  std::filesystem::remove(log);
  EXPECT_TRUE(is_damage(load()));
}

TEST_F(DamagedStore, IsSetAsideByItsFirstWriteAndRemembered) {
  fill();
  write_file(file_like(".log"), "");
  const Entries damaged = files_in(path);
  EXPECT_THAT(load()[kStoreDamageKey], HasSubstr(path.string()));
  EXPECT_EQ(files_in(path), damaged);

  ASSERT_TRUE(write_each({{.puts = {{"new", ""}}}}));
  EXPECT_EQ(files_in(path.string() + ".damaged.1"), damaged);
  end_run();
  EXPECT_THAT(load(), testing::ElementsAre(testing::Key("new"), testing::Key(kStoreDamageKey)));
}

TEST_F(DamagedStore, IsNotTakenForNewAfterACrashWhileItIsSetAside) {
  fill();
  std::filesystem::rename(path, path.string() + ".damaged.1");
  EXPECT_TRUE(is_damage(load()));
}

// After a failed fsync, the kernel serves pages that it never wrote, until it drops them.
TEST_F(DamagedStore, RefusesToWriteOnTopOfEntriesThatVanishedSinceTheyWereLoaded) {
  fill();
  write_file(path / "SYNCED", before_last_write["SYNCED"]);
  store = &opened.emplace_back(loop, path);
  ASSERT_EQ(store->load("").value(), whole);
  const Path log = file_like(".log");
  write_file(log, before_last_write[log.filename()]);
  EXPECT_THAT(error_of(write_more({{.puts = {{"e", "6"}}}})), HasSubstr("changed since"));
}

TEST_F(DamagedStore, ItsFirstWriteCopiesWhatItLoadedOutOfTheOldLog) {
  fill();
  const Path old_log = file_like(".log");
  ASSERT_TRUE(write_each({{}}));
  write_file(old_log, "");
  end_run();
  EXPECT_EQ(load(), whole);
}

}  // namespace
}  // namespace highwater::os
