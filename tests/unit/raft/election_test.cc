#include "tests/unit/raft/voters.h"

namespace highwater::raft {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Starts the voters in a random order, some milliseconds apart.
void start_one_by_one(Voters& voters, Random& random, Duration longest_gap) {
  for (std::vector<int> left = voters.ids(); !left.empty();) {
    voters.run_for(random.between(0ms, longest_gap));
    const int id = random.pick(left);
    std::erase(left, id);
    voters.start(id);
  }
}

TEST(Election, LoneVoterLeadsAndCommits) {
  Voters voters({.count = 1});
  voters.start_all();
  EXPECT_EQ(voters.await_leader(10ms), 1);
  EXPECT_TRUE(voters.commit("a"));
}

TEST(Election, FirstStartAndRestartWaitForNoTimeout) {
  for (uint64_t seed = 0; seed < seeds(100); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Voters voters({.count = seed % 2 == 0 ? 3 : 5, .seed = seed});
    const Duration gap = random.pick(std::array{0ms, 5ms, 50ms, 3000ms});
    start_one_by_one(voters, random, gap);
    ASSERT_NE(voters.await_leader(50ms), 0) << voters.trace;
    ASSERT_TRUE(voters.commit("a"));

    for (int id : voters.ids()) voters.kill(id);
    start_one_by_one(voters, random, gap);
    ASSERT_NE(voters.await_leader(50ms), 0) << voters.trace;
    ASSERT_THAT(voters.applied(voters.leader()), ElementsAre("a"));
  }
}

TEST(Election, KilledLeaderIsReplacedAtOnceInTheNextTerm) {
  for (uint64_t seed = 0; seed < seeds(100); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Voters voters({.count = seed % 2 == 0 ? 3 : 5, .seed = seed});
    voters.start_all();
    const int old = voters.await_leader();
    voters.run_for(random.between(50ms, 500ms));
    const Term term = voters.quorum(old).term();
    voters.propose(old, "in flight");
    voters.run_for(random.between(0ms, 1ms));

    voters.kill(old);
    const int successor = voters.await_leader(50ms);
    ASSERT_NE(successor, 0) << voters.trace;
    ASSERT_EQ(voters.quorum(successor).term(), term.next()) << voters.trace;
  }
}

TEST(Election, LeaderThatRestartsBeforeAnyProbeIsReplacedAtOnce) {
  Voters voters({});
  voters.start_all();
  const int old = voters.await_leader();
  voters.run_for(1s);
  voters.power_cut(old);
  voters.start(old);
  EXPECT_NE(voters.await_leader(50ms), 0);
}

TEST(Election, SilentLeaderIsReplacedOnlyAfterTheTimeout) {
  Voters voters({});
  voters.start_all();
  const int old = voters.await_leader();
  voters.run_for(1s);

  voters.process(old).pause();
  EXPECT_EQ(voters.await_leader(750ms, old), 0);
  const int successor = voters.await_leader(1s, old);
  ASSERT_NE(successor, 0);

  voters.process(old).resume();
  voters.run_for(500ms);
  EXPECT_FALSE(voters.leading(old));
  EXPECT_EQ(voters.quorum(old).leader(), NodeId(successor));
}

TEST(Election, BrokenStreamsAloneDeposeNobody) {
  Voters voters({});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  voters.lose_held();
  voters.run_for(5s);
  EXPECT_TRUE(voters.commit("b"));
  EXPECT_EQ(voters.count(EventKind::controller_elected), 1);
}

TEST(Election, ReturningVoterDoesNotDeposeTheLeader) {
  Voters voters({});
  voters.start_all();
  const int leader = voters.await_leader();
  const int stray = voters.all_but(leader)[0];
  voters.run_for(1s);
  const Term term = voters.quorum(leader).term();

  voters.isolate(stray);
  voters.run_for(20s);
  EXPECT_EQ(voters.quorum(stray).leader(), kNoNode);
  voters.network.heal_all();
  voters.run_for(2s);
  voters.start(stray);
  voters.run_for(2s);

  EXPECT_EQ(voters.quorum(stray).leader(), NodeId(leader));
  EXPECT_EQ(voters.quorum(stray).term(), term);
  EXPECT_EQ(voters.count(EventKind::controller_resigned), 0);
}

TEST(Election, LeaderThatHearsNobodyResigns) {
  Voters voters({});
  voters.start_all();
  const int deaf = voters.await_leader();
  for (int id : voters.all_but(deaf)) voters.network.cut(Voters::host(id), Voters::host(deaf));

  EXPECT_NE(voters.await_leader(1300ms, deaf), 0);
  EXPECT_FALSE(voters.leading(deaf));
}

TEST(Election, ResigningHandsOverAtOnceAndForGood) {
  Voters voters({});
  voters.start_all();
  const int old = voters.await_leader();
  voters.run_for(1s);
  voters.process(old).run([&] {
    voters.quorum(old).propose("last words");
    voters.quorum(old).resign();
    EXPECT_TRUE(voters.leading(old));
  });
  const int successor = voters.await_leader(50ms, old);
  ASSERT_NE(successor, 0);
  EXPECT_THAT(voters.applied(successor), ElementsAre("last words"));

  // It still votes, so the third voter can take over too.
  voters.run_for(1s);
  voters.kill(successor);
  EXPECT_EQ(voters.await_leader(50ms), 6 - old - successor);
}

TEST(Election, IdleQuorumSendsOnlyHeartbeats) {
  Voters voters({});
  voters.start_all();
  voters.run_for(1s);
  int messages = 0;
  voters.hold([&](const pb::RaftMessage&) { return ++messages < 0; });
  voters.run_for(10s);
  EXPECT_NEAR(messages, 10 * 5 * 2 * 2, 4);  // Five a second to two followers, and their answers.
  EXPECT_THAT(voters.violations, IsEmpty());
}

}  // namespace
}  // namespace highwater::raft
