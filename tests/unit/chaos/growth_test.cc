#include "testbed/chaos/growth.h"

#include <gtest/gtest.h>

namespace highwater::chaos {
namespace {

Instant at(Duration time) { return Instant() + 1h + time; }

// Two partitions that are both being written at time 0.
class GrowthTest : public testing::Test {
 protected:
  GrowthTest() { look(0s, 1, 1); }

  void look(Duration asked, int64_t first_end, int64_t second_end, Duration takes = 1ms) {
    const auto view = [&](int32_t index, int64_t end) {
      return cluster::PartitionView{.name = {"orders", PartitionIndex(index)},
                                    .leader = NodeId(1),
                                    .leader_epoch = epoch,
                                    .log_end = {{NodeId(1), Offset(end)}}};
    };
    growth.note({view(0, first_end), view(1, second_end)}, at(asked), at(asked + takes));
  }

  LeaderEpoch epoch{0};
  LogGrowth growth;
};

TEST_F(GrowthTest, DoubtEndsOnceEveryBusyLogHasGrownAfterTheUpset) {
  growth.upset_until(at(1s));
  look(1100ms, 1, 1);
  look(1300ms, 2, 1);
  EXPECT_TRUE(growth.has_writes_in_doubt());
  look(1500ms, 2, 2);
  EXPECT_FALSE(growth.has_writes_in_doubt());
}

TEST_F(GrowthTest, AWriteThatIsOnlySeenAfterTheUpsetMayBeOlder) {
  growth.upset_until(at(1s));
  look(2s, 2, 2);
  EXPECT_TRUE(growth.has_writes_in_doubt());
}

TEST_F(GrowthTest, ASlowSurveyMayTellOfTheTimeWhenItBegan) {
  growth.upset_until(at(1s));
  look(900ms, 1, 1, 500ms);
  look(1600ms, 2, 2);
  EXPECT_TRUE(growth.has_writes_in_doubt());
}

TEST_F(GrowthTest, AnElectionIsAnUpsetThoughNoFaultWasInjected) {
  look(200ms, 1, 1);
  look(400ms, 2, 2);
  ASSERT_FALSE(growth.has_writes_in_doubt());
  epoch = LeaderEpoch(1);
  look(600ms, 3, 3);
  EXPECT_TRUE(growth.has_writes_in_doubt());
  look(800ms, 3, 3);
  look(1s, 4, 4);
  EXPECT_FALSE(growth.has_writes_in_doubt());
}

TEST_F(GrowthTest, ALogThatHasLongBeenStillIsIdle) {
  growth.upset_until(at(6s));
  EXPECT_TRUE(growth.has_writes_in_doubt());
  growth.upset_until(at(12s));
  EXPECT_FALSE(growth.has_writes_in_doubt());
}

}  // namespace
}  // namespace highwater::chaos
