// What the application commits when its partitions are revoked has the last word.

#include "tests/unit/consumer/reader.h"

namespace highwater::sim {
namespace {

// The first member has read three records of each partition, but finished with only one.
class Revocation : public testing::TestWithParam<const char*> {
 protected:
  Revocation() {
    for (const PartitionId id : story.create_topic("orders", 2)) story.write(id, {"a", "b", "c"});
    first.subscribe();
    EXPECT_TRUE(first.await_values(6));
  }

  static Properties settings() {
    return {{"group.id", "billing"},
            {"heartbeat.interval.ms", "1000"},
            {"auto.commit.interval.ms", "600000"},
            {"retry.backoff.ms", "1000"},
            {"partition.assignment.strategy", GetParam()}};
  }

  Partitions await_revocation() {
    Partitions revoked;
    first.on_revoked = [&](const Partitions& partitions) {
      revoked = partitions;
      first.polling = false;
    };
    second.subscribe();
    EXPECT_TRUE(story.run_until([&] { return !revoked.empty(); }));
    first.on_revoked = nullptr;
    return revoked;
  }

  void commit_one_record_of(const Partitions& partitions) {
    client::GroupOffsets offsets;
    for (const PartitionName& each : partitions) offsets[each] = {Offset(1)};
    EXPECT_TRUE(first.await<void>([&](ConsumerCore& consumer, Reply<> reply) {
      consumer.commit(offsets, std::move(reply));
    }));
  }

  ReadingStory story;
  Reader first{story, settings()};
  Reader second{story, settings()};
};

INSTANTIATE_TEST_SUITE_P(, Revocation, testing::Values("range", "cooperative-sticky"));

TEST_P(Revocation, TheNextOwnerStartsAtTheListenersCommit) {
  commit_one_record_of(await_revocation());
  first.resume_polling();
  story.run_for(10s);
  EXPECT_THAT(second.values, ElementsAre("b", "c"));
}

TEST_P(Revocation, ClosingRightAfterwardsKeepsTheListenersCommit) {
  const Partitions revoked = await_revocation();
  commit_one_record_of(revoked);
  EXPECT_TRUE(first.await<void>([](ConsumerCore& consumer, Reply<> reply) {
    consumer.commit_if_automatic(30s, std::move(reply));
  }));
  for (const PartitionName& each : {partition(0), partition(1)}) {
    EXPECT_EQ(first.committed(each), Offset(revoked.contains(each) ? 1 : 3));
  }
}

// As when `unsubscribe` or `close` calls the listener while a rebalance is still committing.
TEST_P(Revocation, ARetryOfTheAutomaticCommitDoesNotUndoALaterOne) {
  std::string coordinator;
  story.network.hold = [&](const Hop& hop) {
    constexpr int16_t kOffsetCommit = 8;
    if (hop.from != first.host ||
        kafka::read_request_header(hop.message.flatten()).value().api_key != kOffsetCommit) {
      return false;
    }
    coordinator = hop.to;
    return true;
  };
  second.subscribe();
  ASSERT_TRUE(story.run_until([&] { return !coordinator.empty(); }));
  first.polling = false;
  story.network.hold = nullptr;
  story.network.break_links(first.host, coordinator);
  story.run_for(100ms);

  commit_one_record_of({partition(1)});
  story.run_for(5s);
  EXPECT_EQ(first.committed(partition(0)), Offset(3));
  EXPECT_EQ(first.committed(partition(1)), Offset(1));
}

}  // namespace
}  // namespace highwater::sim
