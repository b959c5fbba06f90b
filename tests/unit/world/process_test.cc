#include "testbed/sim/world/process.h"

#include <gtest/gtest.h>

namespace highwater::sim {
namespace {

class SimProcess : public testing::Test {
 protected:
  Task note(char letter) {
    return [this, letter] { order += letter; };
  }

  Scheduler scheduler;
  std::shared_ptr<Process> process = std::make_shared<Process>(scheduler);
  std::string order;
};

TEST_F(SimProcess, EventsRunByDueTimeThenByArrival) {
  process->run_after(2ms, note('c'));
  process->run_after(1ms, note('a'));
  process->run_after(1ms, note('b'));
  process->run_after(3ms, note('d'));
  scheduler.run_for(2ms);
  EXPECT_EQ(order, "abc");
  EXPECT_EQ(process->now(), Instant(2ms));
}

TEST_F(SimProcess, EventsThatArriveWhileItIsBusyShareATurn) {
  process->merge_events(1s, 1);
  while (!process->holds_events()) process->run([] {});
  process->run([&] {
    order += 'a';
    process->defer(note('c'));
  });
  process->run(note('b'));
  scheduler.run_for(1s);
  EXPECT_EQ(order, "abc");
}

TEST_F(SimProcess, TurnIsEventThenDeferredTasksThenFlush) {
  process->run([&] {
    process->on_flush(note('d'));
    process->defer([&] {
      order += 'b';
      process->defer(note('c'));
    });
    order += 'a';
  });
  EXPECT_EQ(order, "abcd");
}

TEST_F(SimProcess, PauseHoldsEventsAndTheyCanStillCancelTimers) {
  Timer timer(*process);
  process->pause();
  process->run_after(1ms, [&] {
    order += 'a';
    timer.cancel();
  });
  timer.start(2ms, note('x'));
  process->run_after(3ms, note('b'));
  scheduler.run_for(1s);
  EXPECT_EQ(order, "");
  process->resume();
  EXPECT_EQ(order, "ab");
}

TEST_F(SimProcess, NothingRunsAfterItEnds) {
  process->run_after(1ms, note('x'));
  process->run([&] {
    process->defer(note('y'));
    process->on_flush(note('z'));
    process->end();
    order += 'a';
  });
  scheduler.run_for(1s);
  EXPECT_EQ(order, "a");
}

}  // namespace
}  // namespace highwater::sim
