#include "tests/unit/raft/voters.h"

namespace highwater::raft {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Admission, FirstStartNeedsAllVoters) {
  Voters voters({});
  voters.start(1);
  voters.start(2);
  EXPECT_EQ(voters.await_leader(10s), 0);
  voters.start(3);
  EXPECT_NE(voters.await_leader(50ms), 0);
  EXPECT_EQ(voters.count(EventKind::voter_readmitted), 0);
}

TEST(Admission, NoMomentOfTheFirstStartIsABadOneToCrash) {
  for (uint64_t seed = 0; seed < seeds(200); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Voters voters({.seed = seed});
    voters.start_all();
    voters.run_for(random.between(0ms, 15ms));
    const int wiped = static_cast<int>(random.between(0, 6));  // Often none.
    for (int id : voters.ids()) {
      if (id == wiped) voters.wipe(id);
      if (random.percent(60)) voters.power_cut(id);
    }
    voters.start_all();
    ASSERT_TRUE(voters.commit("a")) << voters.trace;
    ASSERT_THAT(voters.violations, IsEmpty());
  }
}

TEST(Admission, WipedVoterIsReadmittedAndThenCounts) {
  Voters voters({});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  const int leader = voters.leader();
  const int wiped = voters.all_but(leader)[0];
  voters.wipe(wiped);
  voters.start(wiped);
  voters.run_for(50ms);
  EXPECT_EQ(voters.count(EventKind::voter_readmitted), 1);

  voters.kill(leader);
  ASSERT_TRUE(voters.commit("b"));
  voters.run_for(10ms);
  EXPECT_THAT(voters.applied(wiped), ElementsAre("a", "b"));
}

TEST(Admission, WipedVoterDoesNotElectOneThatLacksACommittedEntry) {
  Voters voters({});
  voters.start_all();
  const int leader = voters.await_leader();
  const int stale = voters.all_but(leader)[0];
  const int wiped = voters.all_but(leader)[1];
  voters.run_for(1s);
  voters.kill(stale);
  ASSERT_TRUE(voters.commit("on two voters"));

  voters.kill(leader);
  voters.wipe(wiped);
  voters.start(wiped);
  voters.start(stale);
  EXPECT_EQ(voters.await_leader(20s), 0);

  voters.start(leader);
  voters.run_for(3s);
  for (int id : voters.ids()) EXPECT_THAT(voters.applied(id), ElementsAre("on two voters"));
  EXPECT_TRUE(voters.admitted(wiped));
}

TEST(Admission, DeposedLeaderCannotReadmitOrCountAWipedVoter) {
  Voters voters({});
  voters.settings(1).election_timeout = 1h;  // So it never doubts that it leads.
  voters.start(1);
  voters.run_for(1s);
  voters.start_all();
  ASSERT_EQ(voters.await_leader(), 1);
  voters.isolate(1);
  const int successor = voters.await_leader(5s, 1);
  ASSERT_TRUE(voters.commit("true"));

  const int wiped = 5 - successor;
  voters.isolate(successor);
  voters.lose_held();
  voters.wipe(wiped);
  voters.network.heal(Voters::host(1), Voters::host(wiped));
  voters.network.heal(Voters::host(wiped), Voters::host(1));
  voters.start(wiped);
  voters.propose(1, "false");
  voters.run_for(500ms);
  EXPECT_EQ(voters.quorum(wiped).leader(), NodeId(1));
  EXPECT_FALSE(voters.admitted(wiped));
  EXPECT_THAT(voters.applied(1), IsEmpty());

  voters.network.heal_all();
  voters.run_for(10s);
  for (int id : voters.ids()) EXPECT_THAT(voters.applied(id), ElementsAre("true"));
}

TEST(Admission, AcknowledgementsFromBeforeAWipeAreForgotten) {
  Voters voters({.count = 5});
  voters.start_all();
  const int leader = voters.await_leader();
  const std::vector<int> rest = voters.all_but(leader);
  voters.run_for(1s);
  for (int id : {rest[1], rest[2], rest[3]}) voters.kill(id);
  voters.propose(leader, "a");
  voters.run_for(50ms);

  voters.wipe(rest[0]);
  voters.start(rest[0]);
  voters.run_for(50ms);
  voters.start(rest[1]);
  voters.run_for(50ms);
  EXPECT_THAT(voters.applied(leader), IsEmpty());

  voters.start(rest[2]);
  voters.run_for(50ms);
  EXPECT_THAT(voters.applied(leader), ElementsAre("a"));
}

TEST(Admission, WipedMajorityDoesNotStartAfresh) {
  Voters voters({});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  voters.run_for(1s);
  voters.kill(3);
  voters.wipe(1);
  voters.wipe(2);
  voters.start_all();
  EXPECT_EQ(voters.await_leader(20s), 0);
}

}  // namespace
}  // namespace highwater::raft
