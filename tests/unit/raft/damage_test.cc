// A voter whose store is damaged.

#include "tests/unit/raft/voters.h"

namespace highwater::raft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Damage, VoterIsReadmittedAndThenForgetsIt) {
  Voters voters({});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  const int damaged = voters.all_but(voters.leader())[0];
  voters.store(damaged).corrupt();
  voters.start(damaged);
  voters.run_for(1s);
  EXPECT_EQ(voters.count(EventKind::voter_readmitted), 1);
  EXPECT_EQ(voters.store(damaged).stores_set_aside(), 1);

  voters.start(damaged);
  voters.run_for(1s);
  EXPECT_EQ(voters.count(EventKind::store_damaged), 1);
  EXPECT_THAT(voters.applied(damaged), ElementsAre("a"));
}

TEST(Damage, VoterNeverHelpsAQuorumToStartAfresh) {
  Voters voters({});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  voters.kill(1);
  voters.store(1).corrupt();
  voters.wipe(2);
  voters.wipe(3);
  voters.start_all();
  EXPECT_EQ(voters.await_leader(10s), 0);

  ASSERT_EQ(voters.store(1).stores_set_aside(), 1);
  voters.start(1);  // On its new store.
  EXPECT_EQ(voters.await_leader(10s), 0);
}

TEST(Damage, SoleVoterRefusesEveryStart) {
  Voters voters({.count = 1});
  voters.start_all();
  ASSERT_TRUE(voters.commit("a"));
  voters.store(1).corrupt();
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Result<> started = voters.try_start(1);
    ASSERT_FALSE(started);
    EXPECT_THAT(started.error().message, HasSubstr("the only controller"));
  }
  EXPECT_EQ(voters.store(1).stores_set_aside(), 0);
}

}  // namespace
}  // namespace highwater::raft
