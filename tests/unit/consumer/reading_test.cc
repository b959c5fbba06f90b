// One consumer and the logs that it reads.

#include "tests/unit/consumer/reader.h"

namespace highwater::sim {
namespace {

using client::OffsetReset;
using testing::HasSubstr;

Answer<Offset> position_of(Reader& reader) {
  return reader.await<Offset>(
      [](ConsumerCore& core, auto reply) { core.position(partition(0), std::move(reply)); });
}

TEST(Reading, StartsWhereTheResetPolicySays) {
  ReadingStory story;
  const auto orders = story.create_partition("orders");
  story.write(orders, {"a", "b", "c"});
  Reader earliest(story, {{"max.poll.records", "2"}});
  Reader latest(story, {{"auto.offset.reset", "latest"}});
  Reader none(story, {{"auto.offset.reset", "none"}});
  for (Reader* reader : {&earliest, &latest, &none}) reader->assign();
  story.run_for(1s);
  story.write(orders, {"d"});
  story.run_for(10ms);

  EXPECT_THAT(earliest.values, ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(earliest.poll_sizes, ElementsAre(2, 1, 1));
  EXPECT_THAT(latest.values, ElementsAre("d"));
  EXPECT_THAT(none.values, IsEmpty());
  EXPECT_EQ(none.failures.at(0).message,
            "orders-0 has no committed offset, and auto.offset.reset is none");
}

TEST(Reading, SeekDropsWhatWasFetchedForTheOldPosition) {
  ReadingStory story;
  story.write(story.create_partition("orders"), {"a", "b", "c", "d"});
  Reader reader(story, {{"max.poll.records", "1"}});
  reader.after_records = [&] {
    if (reader.values.size() > 1) return;
    ASSERT_TRUE(reader.core->seek(partition(0), Offset(3)));
  };
  reader.assign();
  story.run_for(1s);
  EXPECT_THAT(reader.values, ElementsAre("a", "d"));

  reader.act([](auto& core) { return core.seek({partition(0)}, OffsetReset::earliest); });
  story.run_for(1s);
  EXPECT_THAT(reader.values, ElementsAre("a", "d", "a", "b", "c", "d"));
  EXPECT_EQ(position_of(reader).value(), Offset(4));
}

TEST(Reading, SeekOutsideTheLogResetsOrFails) {
  ReadingStory story;
  story.write(story.create_partition("orders"), {"a"});
  Reader resets(story, {});
  Reader fails(story, {{"auto.offset.reset", "none"}});
  for (Reader* reader : {&resets, &fails}) {
    reader->act([](ConsumerCore& core) -> Answer<> {
      TRY(core.assign({partition(0)}));
      return core.seek(partition(0), Offset(9));
    });
  }
  story.run_for(1s);

  EXPECT_THAT(resets.values, ElementsAre("a"));
  EXPECT_THAT(fails.failures.at(0).message, HasSubstr("offset 9 is outside the log of orders-0"));
  fails.act([](auto& core) { return core.seek(partition(0), Offset(0)); });
  EXPECT_TRUE(fails.await_values(1));
}

TEST(Reading, PausedPartitionKeepsItsRecordsAndHoldsUpNoOther) {
  ReadingStory story;
  const auto orders = story.create_partition("orders");
  const auto refunds = story.create_partition("refunds");
  story.write(orders, {"a", "b"});
  Reader reader(story, {{"max.poll.records", "1"}});
  reader.after_records = [&] {
    if (reader.values.size() > 1) return;
    ASSERT_TRUE(reader.core->pause({partition(0)}, true));
  };
  reader.assign({partition(0), partition(0, "refunds")});
  story.run_for(1s);
  story.write(refunds, {"r"});
  story.run_for(1s);
  EXPECT_THAT(reader.values, ElementsAre("a", "r"));
  EXPECT_THAT(reader.core->paused(), ElementsAre(partition(0)));

  reader.act([](auto& core) { return core.pause({partition(0)}, false); });
  EXPECT_THAT(reader.values, ElementsAre("a", "r", "b"));
}

TEST(Reading, EveryPartitionGetsItsTurnWhenFetchesAreTiny) {
  ReadingStory story;
  story.write(story.create_partition("orders"), {"o1", "o2", "o3"});
  story.write(story.create_partition("refunds"), {"r1"});
  Reader reader(story, {{"fetch.max.bytes", "1"}});
  reader.assign({partition(0), partition(0, "refunds")});
  story.run_for(1s);
  EXPECT_THAT(reader.values, ElementsAre("o1", "r1", "o2", "o3"));
}

TEST(Reading, FollowsTheLeaderWithoutARepeatOrAFalseAlarm) {
  ReadingStory story;
  const auto orders = story.create_partition("orders");
  Reader reader(story, {});
  reader.assign();
  story.write(orders, {"a"});
  ASSERT_TRUE(reader.await_values(1));
  story.fault("kill 1");
  ASSERT_TRUE(story.await_leader(orders, 2));
  story.write(orders, {"b"});
  story.run_for(10s);

  EXPECT_THAT(reader.values, ElementsAre("a", "b"));
  EXPECT_THAT(reader.notices, IsEmpty());
  EXPECT_THAT(reader.failures, IsEmpty());
}

// Broker 1 serves "a", "lost-1" and "lost-2". Broker 2, which has only "a", takes over and gets
// more records than were lost, so the position alone would look valid.
void lose_what_was_read(ReadingStory& story, Reader& reader) {
  const auto orders = story.create_partition(
      "orders", {{"unclean.leader.election.enable", "true"}, {"min.insync.replicas", "1"}}, {1, 2});
  reader.assign();
  story.write(orders, {"a"});
  story.fault("kill 2");
  ASSERT_TRUE(story.await_isr(orders, nodes({1})));
  story.write(orders, {"lost-1", "lost-2"});
  ASSERT_TRUE(reader.await_values(3));

  reader.process->pause();
  story.fault("kill 1");
  story.fault("start 2");
  ASSERT_TRUE(story.await_leader(orders, 2));
  story.write(orders, {"b", "c", "d"});
  reader.process->resume();
  story.run_for(10s);
}

TEST(Truncation, IsReportedAndReadingGoesOnFromTheDivergence) {
  ReadingStory story;
  Reader reader(story, {});
  lose_what_was_read(story, reader);
  EXPECT_THAT(reader.notices, ElementsAre("truncated orders-0 from 3 to 1"));
  EXPECT_THAT(reader.values, ElementsAre("a", "lost-1", "lost-2", "b", "c", "d"));
}

TEST(Truncation, StopsAConsumerWithoutAResetPolicy) {
  ReadingStory story;
  Reader reader(story, {{"auto.offset.reset", "none"}});
  reader.act([](ConsumerCore& core) -> Answer<> {
    TRY(core.assign({partition(0)}));
    return core.seek(partition(0), Offset(0));
  });
  lose_what_was_read(story, reader);
  EXPECT_THAT(reader.values, ElementsAre("a", "lost-1", "lost-2"));
  EXPECT_THAT(reader.failures.at(0).message, HasSubstr("orders-0 was truncated at offset 1"));
}

TEST(Truncation, IsReportedWhenATopicIsCreatedAgain) {
  ReadingStory story;
  story.write(story.create_partition("orders"), {"old"});
  Reader reader(story, {{"allow.auto.create.topics", "false"}});
  reader.assign();
  ASSERT_TRUE(reader.await_values(1));
  reader.process->pause();
  ASSERT_TRUE(story.call(
      NodeId(1), kafka::DeleteTopicsRequest{.topics = {{.name = "orders"}}, .timeout = 20s}));
  story.write(story.create_partition("orders"), {"new-1", "new-2"});
  reader.process->resume();
  story.run_for(5s);

  EXPECT_THAT(reader.notices, ElementsAre("truncated orders-0 from 1 to -1"));
  EXPECT_THAT(reader.values, ElementsAre("old", "new-1", "new-2"));
}

TEST(Lookups, FindPartitionsAndTheEndsOfTheirLogs) {
  ReadingStory story;
  story.write(story.create_topic("orders", 2)[1], {"a", "b"});
  Reader reader(story, {});
  reader.polling = false;
  const auto partitions_of = [&](const std::string& topic) {
    return reader.await<Partitions>(
        [&](ConsumerCore& core, auto reply) { core.partitions_of(topic, std::move(reply)); });
  };
  EXPECT_THAT(partitions_of("orders").value(), ElementsAre(partition(0), partition(1)));
  EXPECT_EQ(partitions_of("odors").error().message, "topic odors does not exist");

  constexpr WallTime kEnd = kafka::ListOffsetsRequest::kLatest;
  auto ends = reader.await<client::TimedOffsets>([&](ConsumerCore& core, auto reply) {
    core.offsets_for_times({{partition(0), kEnd}, {partition(1), kEnd}}, std::move(reply));
  });
  EXPECT_EQ(ends.value().at(partition(0)).offset, Offset(0));
  EXPECT_EQ(ends.value().at(partition(1)).offset, Offset(2));
}

TEST(BadInput, UnreachableClusterFailsAPollAndIsNamed) {
  ReadingStory story;
  story.fault("kill 1");
  Reader reader(story, {{"group.id", "billing"}, {"default.api.timeout.ms", "5000"}});
  reader.subscribe();
  story.run_for(7s);
  ASSERT_EQ(reader.failures.size(), 1);
  EXPECT_THAT(reader.failures[0].message, HasSubstr(kafka_address_of(NodeId(1)).to_string()));
  EXPECT_TRUE(reader.failures[0].retriable());
}

TEST(BadInput, ImpossibleTopicNameFailsAPoll) {
  ReadingStory story;
  Reader reader(story, {});
  reader.assign({partition(0, "two words")});
  ASSERT_TRUE(reader.await_failure());
  EXPECT_EQ(reader.failures[0].message, "topic two words: INVALID_TOPIC_EXCEPTION");
}

TEST(BadInput, MisuseIsRefusedByName) {
  ReadingStory story;
  Reader reader(story, {});
  ConsumerCore& core = *reader.core;
  EXPECT_THAT(core.poll().error().message, HasSubstr("no subscription"));
  EXPECT_THAT(core.subscribe({"orders"}).error().message, HasSubstr("no group.id"));
  EXPECT_THAT(core.seek(partition(0), Offset(0)).error().message, HasSubstr("not assigned"));
  EXPECT_THAT(core.assign({partition(-2)}).error().message, HasSubstr("no partition -2"));
  EXPECT_THAT(reader.commit().error().message, HasSubstr("no group.id"));
}

TEST(BadInput, ContradictorySettingsAreRefusedByName) {
  const auto fault = [](Properties settings) {
    settings["bootstrap.servers"] = "localhost:9092";
    const auto parsed = client::ConsumerSettings::parse(settings);
    return parsed ? "" : parsed.error().message;
  };
  EXPECT_EQ(fault({{"session.timeout.ms", "3000"}}),
            "heartbeat.interval.ms=3000 must be less than session.timeout.ms=3000");
  EXPECT_EQ(fault({{"enable.auto.commit", "true"}}), "enable.auto.commit=true needs a group.id");
  EXPECT_EQ(fault({{"group.instance.id", "a"}}), "group.instance.id needs a group.id");
  EXPECT_THAT(fault({{"max.pol.records", "1"}}), HasSubstr("did you mean max.poll.records?"));
  EXPECT_THAT(fault({{"partition.assignment.strategy", "sticky"}}),
              HasSubstr("cooperative-sticky"));
  EXPECT_EQ(fault({{"partition.assignment.strategy",
                    "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"}}),
            "");
}

}  // namespace
}  // namespace highwater::sim
