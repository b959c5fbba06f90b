#include <csignal>

#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

struct Turns : LoopTest {
  Task note(std::string what) {
    return [this, what = std::move(what)] { happened.push_back(what); };
  }

  std::vector<std::string> happened;
  int count = 0;
  Timer timer{loop};
};

TEST_F(Turns, RunTheEventThenDeferredTasksThenTheFlush) {
  in_turn([&] {
    loop.at_flush(note("flush"));
    loop.defer([&] {
      happened.emplace_back("deferred");
      loop.defer(note("deferred again"));
    });
    happened.emplace_back("event");
  });
  EXPECT_THAT(happened, testing::ElementsAre("event", "deferred", "deferred again", "flush"));
}

TEST_F(Turns, TimersFireInOrderUnlessCancelled) {
  const Instant start = loop.now();
  in_turn([&] { loop.schedule(Instant::max(), note("never")); });
  in_turn([&] {
    loop.schedule(start + 20ms, note("second"));
    loop.schedule(start + 20ms, note("third"));
    loop.schedule(start + 10ms, note("first"));
    loop.cancel(loop.schedule(start + 5ms, note("cancelled")));
  });
  ASSERT_TRUE(eventually([&] { return happened.size() == 3; }));
  EXPECT_GE(loop.now(), start + 20ms);
  EXPECT_THAT(happened, testing::ElementsAre("first", "second", "third"));
}

TEST_F(Turns, ALaterTimerFiresAfterTheEarliestWasCancelled) {
  in_turn([&] { timer.start(10ms, [] {}); });
  in_turn([&] { timer.start(30ms, note("restarted")); });
  EXPECT_TRUE(eventually([&] { return happened.size() == 1; }));
}

TEST_F(Turns, ATimerThatIsAlwaysDueLetsOtherEventsRun) {
  in_turn([&] { timer.repeat(0ms, [&] { ++count; }); });
  ASSERT_TRUE(eventually([&] { return count > 10; }));
  loop.post([&] { timer.cancel(); });
  EXPECT_TRUE(eventually([&] { return !timer.running(); }));
}

TEST_F(Turns, CostlyTasksLetOtherEventsInBetween) {
  int done_before_timer = -1;
  in_turn([&] {
    timer.start(0ms, [&] { done_before_timer = count; });
    for (int i = 0; i < 30; ++i) {
      loop.when_time_allows([&, i] {
        std::this_thread::sleep_for(5ms);
        EXPECT_EQ(count++, i);
      });
    }
  });
  ASSERT_TRUE(eventually([&] { return count == 30; }));
  EXPECT_THAT(done_before_timer, testing::AllOf(testing::Ge(0), testing::Lt(30)));
}

TEST_F(Turns, NeverOverlap) {
  constexpr int kJobs = 200;
  const auto slow_increment = [&](int step) {
    const int before = count;
    std::this_thread::yield();
    count = before + step;
  };
  for (int i = 0; i < kJobs; ++i) {
    loop.offload(Loop::Pool::read, [] {}, [=] { slow_increment(1); });
    loop.post([=] { slow_increment(1); });
  }
  EXPECT_TRUE(eventually([&] { return count == 2 * kJobs; }));
}

TEST_F(Turns, EndForGoodAtStop) {
  in_turn([&] {
    loop.defer(note("deferred"));
    loop.at_flush(note("flush"));
    loop.stop();
  });
  loop.turn(note("later"));
  EXPECT_THAT(happened, testing::IsEmpty());
}

TEST(Termination, TheFirstSignalIsAnEventAndTheSecondEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto signal_twice = [] {
    Loop loop;
    loop.on_termination([] {
      fmt::print(stderr, "stopping\n");
      std::raise(SIGINT);
    });
    loop.schedule(loop.now() + 30s, [&] { loop.stop(); });
    std::raise(SIGTERM);
    loop.run();
  };
  EXPECT_EXIT(signal_twice(), testing::ExitedWithCode(1), "stopping");
}

}  // namespace
}  // namespace highwater::os
