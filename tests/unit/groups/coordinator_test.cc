// Stories of a group's coordinator in a simulated cluster.

#include "tests/unit/groups/group_story.h"

namespace highwater::sim {
namespace {

TEST(GroupCoordinator, ASuccessorKeepsMembersAndOffsetsWithoutARebalance) {
  GroupStory cluster;
  const Membership member = cluster.join();
  ASSERT_EQ(cluster.commit_offset(17, member), ErrorCode::none);

  cluster.move_coordinator();

  EXPECT_EQ(cluster.heartbeat(member), ErrorCode::none);
  const auto kept = cluster.fetch_offset();
  EXPECT_EQ(kept.committed_offset, Offset(17));
  EXPECT_EQ(kept.committed_leader_epoch, LeaderEpoch(4));
  EXPECT_EQ(kept.metadata, "note");
  EXPECT_EQ(cluster.trace.count(EventKind::group_rebalancing), 1);
  cluster.run_for(11s);
  EXPECT_EQ(cluster.group_state(), "Empty");
}

TEST(GroupCoordinator, OneThatIsCutOffNeitherConfirmsNorShowsWhatItCannotCommit) {
  GroupStory cluster;
  ASSERT_EQ(cluster.commit_offset(1), ErrorCode::none);
  const NodeId cut_off = cluster.coordinator();
  cluster.fault(fmt::format("isolate {}", cut_off));

  std::optional<ErrorCode> committed;
  const auto client = cluster.add_client();
  client->send(cut_off, GroupStory::commit_request(2), 30s,
               [&](const auto& response) { committed = only_partition(response.value()).error; });
  cluster.run_for(100ms);
  const auto shown = cluster.call(cut_off, GroupStory::fetch_offset_request());
  cluster.run_for(3s);

  EXPECT_EQ(shown.value().groups.at(0).error, ErrorCode::not_coordinator);
  EXPECT_EQ(committed, ErrorCode::not_coordinator);
  EXPECT_EQ(cluster.offset(), 1);
}

TEST(GroupCoordinator, AMemberThatWaitsToJoinIsToldWhenTheCoordinatorMoves) {
  GroupStory cluster;
  cluster.join();
  const NodeId first = cluster.coordinator();
  cluster.fault(fmt::format("isolate {}", first));
  EXPECT_EQ(cluster.call(first, GroupStory::join_request(), 3).value().error,
            ErrorCode::not_coordinator);
}

TEST(GroupCoordinator, ACommitTimesOutWhileAFollowerHoldsBackTheHighWatermark) {
  GroupStory cluster(
      {.configure = [](NodeSettings& settings) { settings.coordinator_commit_timeout = 500ms; }});
  cluster.fault(fmt::format("pause {} --for 1s", cluster.coordinator().value % 3 + 1));
  EXPECT_EQ(cluster.commit_offset(1), ErrorCode::coordinator_not_available);
  cluster.run_for(1s);
  EXPECT_EQ(cluster.commit_offset(2), ErrorCode::none);
}

TEST(GroupCoordinator, WithTooFewReplicasItGivesOutNoAssignmentButStillShowsOffsets) {
  GroupStory cluster;
  ASSERT_EQ(cluster.commit_offset(1), ErrorCode::none);
  const int survivor = cluster.coordinator().value;
  const auto others = fmt::format("{} {}", survivor % 3 + 1, (survivor + 1) % 3 + 1);
  cluster.fault("kill " + others);
  cluster.run_for(1s);

  EXPECT_EQ(cluster.commit_offset(2), ErrorCode::coordinator_not_available);
  EXPECT_EQ(cluster.offset(), 1);
  const auto joined = cluster.ask(GroupStory::join_request(), 3);
  EXPECT_EQ(cluster.ask(SyncGroupRequest{"billing", joined.generation, joined.member_id}, 4).error,
            ErrorCode::coordinator_not_available);

  cluster.fault("start " + others);
  ASSERT_TRUE(cluster.await_isr(cluster.partition_of(), cluster.brokers()));
  EXPECT_EQ(cluster.commit_offset(3, cluster.join()), ErrorCode::none);
}

TEST(GroupCoordinator, AJoinWhoseConnectionClosesLeavesAMemberThatExpires) {
  GroupStory cluster;
  const Membership first = cluster.join();
  const auto client = cluster.add_client();
  client->send(
      cluster.coordinator(), GroupStory::join_request(), 30s, [](const auto&) { FAIL(); }, 3);
  cluster.run_for(100ms);
  client->disconnect_all();
  cluster.run_for(100ms);

  EXPECT_EQ(cluster.ask(GroupStory::join_request(first.id)).members.size(), 2U);
  cluster.run_for(11s);
  EXPECT_EQ(cluster.group_state(), "Empty");
  EXPECT_EQ(cluster.commit_offset(1, cluster.join()), ErrorCode::none);
}

// A member stalls and is dropped. Its successor reads on to 200, and then the first one wakes.
int64_t offset_after_a_zombie_commits(bool generation_check) {
  GroupStory cluster({.safeguards = Safeguards().set(Rule::generation_check, generation_check)});
  const Membership zombie = cluster.join();
  const Membership successor = cluster.join();
  EXPECT_EQ(cluster.commit_offset(200, successor), ErrorCode::none);
  cluster.commit_offset(100, zombie);
  return cluster.offset();
}

TEST(GroupCoordinator, RefusesWhatNamesNothingAsKafkaDoes) {
  GroupStory cluster;
  const auto left = cluster.ask(LeaveGroupRequest{.group_id = "billing", .members = {{"nobody"}}});
  EXPECT_EQ(left.error, ErrorCode::none);
  EXPECT_EQ(left.members.at(0).error, ErrorCode::unknown_member_id);
  EXPECT_EQ(cluster.ask(kafka::OffsetDeleteRequest{}).error, ErrorCode::invalid_group_id);

  const Membership member = cluster.join();
  EXPECT_EQ(cluster.ask(SyncGroupRequest{"billing", member.generation, member.id}).error,
            ErrorCode::inconsistent_group_protocol);
  auto request = GroupStory::commit_request(1, {"nobody", member.generation});
  request.topics[0].partitions.push_back({PartitionIndex(1)});
  const auto results = cluster.ask(request).topics.at(0).partitions;
  EXPECT_EQ(results.at(0).error, ErrorCode::unknown_member_id);
  EXPECT_EQ(results.at(1).error, ErrorCode::unknown_topic_or_partition);
}

TEST(GroupCoordinator, ShowsTheLastAssignmentDuringARebalance) {
  GroupStory cluster;
  const Membership member = cluster.join();
  cluster.ask(GroupStory::join_request(member.id));

  const auto group = cluster.ask(DescribeGroupsRequest{{"billing"}}).groups.at(0);
  EXPECT_EQ(group.group_state, "CompletingRebalance");
  EXPECT_EQ(group.members.at(0).member_assignment.view(), "all");
}

TEST(GenerationCheck, KeepsAZombieFromMovingTheOffsetBack) {
  EXPECT_EQ(offset_after_a_zombie_commits(true), 200);
  EXPECT_EQ(offset_after_a_zombie_commits(false), 100);
}

// A transaction has processed the records up to 200, and commits just after a new owner has asked.
int64_t where_a_new_owner_starts(bool stable_offsets) {
  GroupStory cluster({.safeguards = Safeguards().set(Rule::stable_offsets, stable_offsets)});
  EXPECT_EQ(cluster.commit_offset(100), ErrorCode::none);
  cluster.start_producer();
  EXPECT_EQ(cluster.commit_in_transaction(200), ErrorCode::none);
  auto start = cluster.fetch_offset(true);
  cluster.end_transaction(true);
  if (start.error == ErrorCode::unstable_offset_commit) start = cluster.fetch_offset(true);
  return start.committed_offset.value;
}

TEST(StableOffsets, KeepANewOwnerFromRepeatingWhatATransactionDid) {
  EXPECT_EQ(where_a_new_owner_starts(true), 200);
  EXPECT_EQ(where_a_new_owner_starts(false), 100);
}

TEST(TransactionalOffsets, StayPendingAcrossAFailoverAndFollowTheMarker) {
  for (const bool commits : {true, false}) {
    GroupStory cluster;
    ASSERT_EQ(cluster.commit_offset(1), ErrorCode::none);
    cluster.start_producer();
    ASSERT_EQ(cluster.commit_in_transaction(2), ErrorCode::none);
    cluster.move_coordinator();
    EXPECT_EQ(cluster.fetch_offset(true).error, ErrorCode::unstable_offset_commit);
    EXPECT_EQ(cluster.offset(), 1);

    cluster.end_transaction(commits);
    EXPECT_EQ(cluster.fetch_offset(true).committed_offset, Offset(commits ? 2 : 1));
    cluster.move_coordinator();
    EXPECT_EQ(cluster.fetch_offset(true).committed_offset, Offset(commits ? 2 : 1));
  }
}

TEST(TransactionalOffsets, AreFreedByTheTimeoutWhichAlsoFencesTheirProducer) {
  GroupStory cluster;
  cluster.start_producer(5s);
  ASSERT_EQ(cluster.commit_in_transaction(2), ErrorCode::none);
  cluster.run_for(6s);
  EXPECT_EQ(cluster.fetch_offset(true).error, ErrorCode::none);
  EXPECT_EQ(cluster.commit_in_transaction(3), ErrorCode::invalid_producer_epoch);
  EXPECT_EQ(cluster.offset(), -1);
}

TEST(TransactionalOffsets, OfOnlyUnknownPartitionsBeginNoTransaction) {
  GroupStory cluster;
  cluster.start_producer();
  const TxnOffsetCommitRequest request{.transactional_id = "biller",
                                       .group_id = "billing",
                                       .producer_id = cluster.producer,
                                       .producer_epoch = cluster.epoch,
                                       .topics = {{"missing", {{PartitionIndex(0), Offset(1)}}}}};
  EXPECT_EQ(only_partition(cluster.ask(request)).error, ErrorCode::unknown_topic_or_partition);

  const auto described = cluster.call(cluster.coordinator(kTransactionsTopic),
                                      kafka::DescribeTransactionsRequest{{"biller"}});
  EXPECT_EQ(described.value().transactions.at(0).state, "Empty");
}

TEST(TransactionalOffsets, OfAnOlderProducerNeedTheirPartitionAddedFirst) {
  GroupStory cluster;
  cluster.start_producer();
  EXPECT_EQ(cluster.commit_in_transaction(2, 3), ErrorCode::invalid_txn_state);
  EXPECT_EQ(cluster.commit_in_transaction(2, 4), ErrorCode::transaction_abortable);
  const auto added =
      cluster.call(cluster.coordinator(kTransactionsTopic),
                   AddOffsetsToTxnRequest{"biller", cluster.producer, cluster.epoch, "billing"});
  ASSERT_EQ(added.value().error, ErrorCode::none);
  EXPECT_EQ(cluster.commit_in_transaction(2, 0), ErrorCode::none);
}

TEST(TransactionalOffsets, LoadFromACompactedLogAsTheyWere) {
  GroupStory cluster(
      {.configure = [](NodeSettings& settings) { settings.offsets_topic.segment_bytes = 400; }});
  const auto fill_and_compact = [&] {
    const Broker& broker = *cluster.machine(cluster.coordinator().value).node()->broker();
    const storage::Log& log = *broker.directory().logs().at(cluster.partition_of());
    const Offset end = log.log_end_offset();
    auto other = GroupStory::commit_request(0);
    other.group_id = "other";
    for (int i = 0; i < 30; ++i) cluster.ask(other);
    ASSERT_TRUE(cluster.run_until([&] { return log.cleaned_everywhere() >= end; }));
    cluster.move_coordinator();
  };
  cluster.start_producer();

  ASSERT_EQ(cluster.commit_in_transaction(1), ErrorCode::none);
  ASSERT_EQ(cluster.commit_offset(2), ErrorCode::none);
  cluster.end_transaction(true);
  ASSERT_EQ(cluster.commit_in_transaction(3), ErrorCode::none);
  cluster.end_transaction(false);
  EXPECT_EQ(cluster.offset(), 2);
  fill_and_compact();
  EXPECT_EQ(cluster.fetch_offset(true).committed_offset, Offset(2));

  ASSERT_EQ(cluster.commit_in_transaction(4), ErrorCode::none);
  cluster.end_transaction(true);
  fill_and_compact();
  EXPECT_EQ(cluster.fetch_offset(true).committed_offset, Offset(4));
}

ClusterOptions with_short_retention() {
  return {.configure = [](NodeSettings& settings) {
    settings.groups.offsets_retention = 20s;
    settings.groups.offsets_retention_check_interval = 1s;
  }};
}

TEST(OffsetExpiry, CountsFromWhenTheLastMemberLeft) {
  GroupStory cluster(with_short_retention());
  const Membership member = cluster.join();
  ASSERT_EQ(cluster.commit_offset(5, member), ErrorCode::none);
  for (int i = 0; i < 6; ++i) {
    cluster.run_for(5s);
    ASSERT_EQ(cluster.heartbeat(member), ErrorCode::none);
  }
  cluster.ask(LeaveGroupRequest{.group_id = "billing", .members = {{member.id}}});
  cluster.move_coordinator();
  cluster.run_for(15s);
  EXPECT_EQ(cluster.offset(), 5);

  cluster.run_for(7s);
  cluster.move_coordinator();
  EXPECT_EQ(cluster.offset(), -1);
  EXPECT_EQ(cluster.group_state(), "Dead");
}

TEST(OffsetExpiry, HonoursTheRetentionThatAnOlderClientAsksFor) {
  GroupStory cluster(with_short_retention());
  auto request = GroupStory::commit_request(5);
  request.retention_time = 40'000;
  cluster.ask(request, 4);
  cluster.run_for(38s);
  EXPECT_EQ(cluster.offset(), 5);
  cluster.run_for(4s);
  EXPECT_EQ(cluster.offset(), -1);
}

TEST(OffsetExpiry, ANewTopicOfTheSameNameStartsWithoutOffsets) {
  GroupStory cluster;
  ASSERT_EQ(cluster.commit_offset(5), ErrorCode::none);
  const auto deleted = cluster.call(
      NodeId(1), DeleteTopicsRequest{.topics = {{.id = cluster.orders.topic}}, .timeout = 5s});
  ASSERT_EQ(deleted.value().topics.at(0).error, ErrorCode::none);
  cluster.run_for(50ms);
  EXPECT_EQ(cluster.trace.count(EventKind::offsets_expired), 1);
  EXPECT_EQ(cluster.commit_offset(6), ErrorCode::unknown_topic_or_partition);

  cluster.create_partition("orders");
  cluster.move_coordinator();
  EXPECT_EQ(cluster.offset(), -1);
}

TEST(OffsetExpiry, DeletionsInQuickSuccessionShareAPassThroughTheOffsets) {
  GroupStory cluster;
  const PartitionId other = cluster.create_partition("other");
  ASSERT_EQ(cluster.commit_offset(5), ErrorCode::none);
  for (const TopicId topic : {other.topic, cluster.orders.topic}) {
    const auto deleted =
        cluster.call(NodeId(1), DeleteTopicsRequest{.topics = {{.id = topic}}, .timeout = 5s});
    ASSERT_EQ(deleted.value().topics.at(0).error, ErrorCode::none);
  }
  cluster.run_for(50ms);
  EXPECT_EQ(cluster.trace.count(EventKind::offsets_expired), 0);
  EXPECT_EQ(cluster.offset(), -1);

  cluster.run_for(1s);
  EXPECT_EQ(cluster.trace.count(EventKind::offsets_expired), 1);
}

}  // namespace
}  // namespace highwater::sim
