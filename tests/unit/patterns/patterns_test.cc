// The patterns without a cluster. tests/process has them with one.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <fstream>
#include <thread>

#include "base/os/descriptor.h"
#include "client/patterns/database.h"
#include "client/patterns/dedup_store.h"
#include "client/patterns/outbox.h"
#include "tests/unit/patterns/scratch.h"

namespace highwater::client {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string why_not(const auto& answer) { return answer ? "" : answer.error().message; }

class Patterns : public testing::Test {
 protected:
  // A port that is ours, and where nothing listens.
  Patterns() {
    sockaddr_in where{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof where;
    CHECK(::bind(socket.get(), reinterpret_cast<sockaddr*>(&where), size) == 0);
    CHECK(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&where), &size) == 0);
    address = fmt::format("127.0.0.1:{}", ntohs(where.sin_port));
  }

  Answer<Outbox> open_outbox(Properties settings = {}) {
    settings["bootstrap.servers"] = address;
    return Outbox::open({directory, "dead", std::move(settings)});
  }

  void overwrite(std::string_view kind, const StateChanges& changes) {
    ASSERT_TRUE(Database::open(directory, {kind, 1})->write(Database::Sync::now, changes));
  }

  fs::path write_ahead_log() const {
    for (const auto& file : fs::directory_iterator(directory)) {
      if (file.path().extension() == ".log") return file;
    }
    return {};
  }

  static Answer<bool> count(DedupStore& store, std::string_view id) {
    return store.apply(id, [&]() -> Answer<StateChanges> {
      const int before = std::stoi(store.get("count").value().value_or("0"));
      return StateChanges{{"count", std::to_string(before + 1)}};
    });
  }

  Scratch scratch;
  const fs::path directory = scratch.path / "new/store";
  os::Descriptor socket{::socket(AF_INET, SOCK_STREAM, 0)};
  std::string address;
};

TEST_F(Patterns, AnIdTakesEffectOnceAcrossThreadsAndRestarts) {
  for (int run = 0; run < 2; ++run) {
    DedupStore store = DedupStore::open(directory).value();
    const auto count_all = [&] {
      for (int id = 0; id < 200; ++id) EXPECT_TRUE(count(store, std::to_string(id)));
    };
    std::thread other(count_all);
    count_all();
    other.join();
    EXPECT_TRUE(store.sync());
    EXPECT_EQ(store.get("count").value(), "200");
  }
}

TEST_F(Patterns, AFailedEffectOrAnEmptyIdStoresNothing) {
  DedupStore store = DedupStore::open(directory).value();
  const auto refuse = [] { return failure(ErrorCode::invalid_record, Remedy::none, "no"); };
  EXPECT_EQ(why_not(store.apply("a", refuse)), "no");
  EXPECT_THAT(why_not(count(store, "")), HasSubstr("id cannot be empty"));
  EXPECT_TRUE(count(store, "a").value());
  EXPECT_EQ(store.get("count").value(), "1");
}

TEST_F(Patterns, ATornWriteLosesTheIdAndItsEffectTogether) {
  {
    DedupStore store = DedupStore::open(directory).value();
    for (const char* id : {"a", "b"}) ASSERT_TRUE(count(store, id));
  }
  fs::resize_file(write_ahead_log(), fs::file_size(write_ahead_log()) - 1);

  DedupStore store = DedupStore::open(directory).value();
  EXPECT_EQ(store.get("count").value(), "1");
  EXPECT_FALSE(count(store, "a").value());
  EXPECT_TRUE(count(store, "b").value());
}

TEST_F(Patterns, DamageBeforeTheLastWriteIsRefused) {
  {
    DedupStore store = DedupStore::open(directory).value();
    for (const char* id : {"a", "b", "c"}) ASSERT_TRUE(count(store, id));
  }
  std::fstream(write_ahead_log()).seekp(20).put('?');
  EXPECT_THAT(why_not(DedupStore::open(directory)), HasSubstr("checksum mismatch"));
}

TEST_F(Patterns, ARecordThatLooksLikeOneOfARecycledLogIsRefused) {
  {
    DedupStore store = DedupStore::open(directory).value();
    for (const char* id : {"a", "b", "c"}) ASSERT_TRUE(count(store, id));
  }
  std::fstream(write_ahead_log()).seekp(6).put(5);  // One bit of the first record's type.
  EXPECT_THAT(why_not(DedupStore::open(directory)), HasSubstr("checksum mismatch"));
}

TEST_F(Patterns, StateIsApartFromTheIdsAndOutlastsThem) {
  DedupStore store = DedupStore::open(directory).value();
  ASSERT_TRUE(store.apply("a", [] { return StateChanges{{"format", "x"}, {"gone", "y"}}; }));
  ASSERT_TRUE(store.apply("b", [] { return StateChanges{{"gone", std::nullopt}, {"id/c", ""}}; }));
  EXPECT_EQ(store.forget_ids_before(WallTime(1ms)).value(), 0);
  EXPECT_EQ(store.forget_ids_before(WallTime::max()).value(), 2);

  std::string all;
  ASSERT_TRUE(
      store.for_each([&](auto key, auto value) { all += fmt::format("{}={} ", key, value); }));
  EXPECT_EQ(all, "format=x id/c= ");
  EXPECT_TRUE(count(store, "a").value());
}

TEST_F(Patterns, ANewerFormatIsRefusedByName) {
  overwrite("outbox", {{"format", "outbox 2"}});
  EXPECT_EQ(why_not(open_outbox()),
            "the outbox in " + directory.string() +
                " has format version 2, and this program reads only up to 1");
  fs::remove_all(directory);
  overwrite("dedup store", {{"format", "dedup store 7"}});
  EXPECT_THAT(why_not(DedupStore::open(directory)), HasSubstr("has format version 7"));
}

TEST_F(Patterns, ADirectoryThatIsTakenOrIsSomethingElseIsRefused) {
  {
    const auto outbox = open_outbox();
    EXPECT_THAT(why_not(open_outbox()), HasSubstr("LOCK"));
  }
  EXPECT_THAT(why_not(DedupStore::open(directory)), HasSubstr("its format is 'outbox 1'"));
  EXPECT_THAT(why_not(DedupStore::open(directory / "CURRENT/x")), HasSubstr("CURRENT/x"));
  EXPECT_THAT(why_not(DedupStore::open("")), HasSubstr("needs a directory"));
  overwrite("outbox", {{"format", std::nullopt}, {"theirs", "x"}});
  EXPECT_THAT(why_not(open_outbox()), HasSubstr("another program's data"));
}

TEST_F(Patterns, AnOutboxRefusesSettingsThatCouldLoseRecords) {
  EXPECT_THAT(why_not(open_outbox({{"acks", "1"}})), HasSubstr("needs acks=all"));
  EXPECT_THAT(why_not(open_outbox({{"transactional.id", "t"}})), HasSubstr("transactional.id"));
  EXPECT_THAT(why_not(Outbox::open({directory})), HasSubstr("dead-letter topic"));
  EXPECT_FALSE(fs::exists(directory));
}

TEST_F(Patterns, AnOutboxKeepsItsRecordsAndStateThroughAnOutage) {
  {
    Outbox outbox = open_outbox({{"max.block.ms", "86400000"}}).value();  // Closing cuts it short.
    EXPECT_TRUE(outbox.flush(0ms));
    ASSERT_TRUE(outbox.add({{{.topic = "orders"}, {.topic = "refunds"}}}, {{"added", "2"}}));
  }
  Outbox outbox = open_outbox({{"max.block.ms", "10"}, {"retry.backoff.max.ms", "100"}}).value();
  EXPECT_EQ(outbox.get("added").value(), "2");
  ASSERT_TRUE(outbox.add({{{.topic = "orders"}}}));

  std::string cause;
  for (int tries = 0; tries < 3000 && !cause.contains(address); ++tries) {
    cause = why_not(outbox.flush(10ms));
  }
  EXPECT_THAT(cause, HasSubstr(address));
  EXPECT_THAT(cause, HasSubstr("still holds 3"));
}

TEST_F(Patterns, AnOutboxStopsAtARecordThatItCannotRead) {
  overwrite("outbox", {{"queue/" + std::string(8, '\0'), "nonsense"}});
  Outbox outbox = open_outbox().value();
  EXPECT_THAT(why_not(outbox.flush(30s)), HasSubstr("is damaged: cannot read record 0"));
  EXPECT_EQ(outbox.add({{{.topic = "orders"}}}).error().remedy, Remedy::close);
  EXPECT_EQ(outbox.pending(), 1);
}

TEST(StoredRecord, HasFixedBytesAndRefusesAnyOtherLength) {
  const std::array<OutgoingHeader, 1> headers{{{"h", std::nullopt}}};
  const std::string bytes = StoredRecord::encode(
      "i", {"t", std::nullopt, "v", headers, PartitionIndex(3), WallTime(5ms)});
  EXPECT_EQ(bytes, "\2i\2t\1\2v\2\2h\1\6\2\12");
  const StoredRecord expected{"i", "t", {}, "v", {{"h", {}}}, PartitionIndex(3), WallTime(5ms)};
  EXPECT_TRUE(StoredRecord::decode(bytes) == expected);

  EXPECT_FALSE(StoredRecord::decode(bytes + "x"));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(StoredRecord::decode(bytes.substr(0, size))) << size;
  }
}

TEST(MessageId, WithoutAnOutboxIsThePlaceInTheLog) {
  EXPECT_EQ(message_id({"orders", PartitionIndex(1), LeaderEpoch(2), Offset(3), WallTime(4ms)}),
            "orders-1@3/2/4");
}

}  // namespace
}  // namespace highwater::client
