// How a voter comes to know its cluster. Here the entry "cluster X" names one.

#include "tests/unit/raft/voters.h"

namespace highwater::raft {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(ClusterIdentity, AFirstLeadersChoiceBindsNobodyUntilItCommits) {
  Voters voters({});
  voters.start_all();
  const int first = voters.await_leader();
  voters.isolate(first);
  voters.propose(first, "cluster A");
  ASSERT_NE(voters.await_leader(10s, first), 0);
  ASSERT_TRUE(voters.commit("cluster B"));

  voters.start(first);
  voters.network.heal_all();
  voters.run_for(10s);
  EXPECT_THAT(voters.applied(first), ElementsAre("cluster B"));
  EXPECT_EQ(voters.count(EventKind::peer_refused), 0);
  EXPECT_THAT(voters.violations, IsEmpty());
}

TEST(ClusterIdentity, AVoterThatMissedTheNamingStillMakesAMajority) {
  Voters voters({});
  voters.start_all();
  const std::vector<int> followers = voters.all_but(voters.await_leader());
  voters.kill(followers[0]);
  ASSERT_TRUE(voters.commit("cluster A"));
  voters.kill(followers[1]);

  voters.start(followers[0]);
  voters.run_for(10s);
  EXPECT_TRUE(voters.commit("topic"));
  EXPECT_THAT(voters.violations, IsEmpty());
}

TEST(ClusterIdentity, OneForeignVoterExitsAndCannotClaimAWipedOne) {
  Voters voters({.count = 5});
  voters.start_all();
  ASSERT_TRUE(voters.commit("cluster A"));
  voters.run_for(1s);
  for (int id : voters.ids()) voters.kill(id);
  voters.wipe(1);
  voters.wipe(5);
  voters.start(5);
  voters.quorum(5).bind({0, 'B'});

  voters.start(1);
  voters.run_for(5s);
  EXPECT_FALSE(voters.quorum(1).guard().cluster().valid());

  voters.start_all();
  voters.run_for(20s);
  EXPECT_THAT(voters.applied(1), ElementsAre("cluster A"));
  EXPECT_TRUE(voters.admitted(1));
  EXPECT_FALSE(voters.up(5));
  EXPECT_THAT(voters.halts, ElementsAre(testing::HasSubstr("but the controllers to")));
  EXPECT_THAT(voters.violations, IsEmpty());
}

}  // namespace
}  // namespace highwater::raft
