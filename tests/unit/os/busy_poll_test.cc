#include "base/os/busy_poll.h"

#include <gtest/gtest.h>

namespace highwater::os {
namespace {

using namespace std::chrono_literals;

struct BusyPolling : testing::Test {
  void lone_writes(int count = BusyPollPolicy::kBriefEventsNeeded) {
    for (int i = 0; i < count; ++i) policy.on_event(100us, 15us);
  }

  void poll_for(std::chrono::microseconds time) {
    policy.on_polled(now, now + time);
    now += time;
  }

  BusyPollPolicy policy;
  BusyPollPolicy::Clock::time_point now{1s};
};

TEST_F(BusyPolling, BeginsOnlyAfterSeveralBriefEvents) {
  lone_writes(BusyPollPolicy::kBriefEventsNeeded - 1);
  EXPECT_FALSE(policy.should_poll(now));
  lone_writes(1);
  EXPECT_TRUE(policy.should_poll(now));
}

TEST_F(BusyPolling, EndsWhenTheNodeIsIdleOrLoaded) {
  for (const auto& [waited, worked] : {std::pair(2000us, 15us), std::pair(20us, 150us)}) {
    lone_writes();
    policy.on_event(waited, worked);
    EXPECT_FALSE(policy.should_poll(now));
  }
}

TEST_F(BusyPolling, StopsForAWhileWhenOtherProgramsKeepTakingTheCore) {
  lone_writes();
  poll_for(3ms);
  poll_for(30us);
  poll_for(3ms);
  EXPECT_FALSE(policy.should_poll(now));
  EXPECT_TRUE(policy.should_poll(now + BusyPollPolicy::kBackOff));
}

TEST_F(BusyPolling, IgnoresRareStalls) {
  lone_writes();
  for (int stall = 0; stall < 3; ++stall) {
    poll_for(3ms);
    EXPECT_TRUE(policy.should_poll(now));
    for (int i = 0; i < BusyPollPolicy::kPollsBetweenStalls; ++i) poll_for(30us);
  }
}

}  // namespace
}  // namespace highwater::os
