#pragma once

// Polls briefly before a thread sleeps, while small events come in quick succession.
//
// A replicated write passes from thread to thread. When a core has nothing to run it halts, and in
// a virtual machine waking it takes longer than the work of one such step. Polling keeps it awake,
// for about the CPU that the wake-up would have cost. Under load no core halts, so nobody polls.

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace highwater::os {

// Decides when to poll. It is told the time, so that tests need not wait.
class BusyPollPolicy {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds kMostPolling{30};
  static constexpr std::chrono::microseconds kBriefWork{50};
  static constexpr std::chrono::microseconds kBriefWait{250};
  static constexpr int kBriefEventsNeeded = 8;
  static constexpr std::chrono::microseconds kStall{500};
  static constexpr int kPollsBetweenStalls = 32;
  static constexpr std::chrono::milliseconds kBackOff{250};

  bool should_poll(Clock::time_point now) const {
    return brief_events_ == kBriefEventsNeeded && now >= resume_at_;
  }

  void on_event(Clock::duration waited, Clock::duration worked) {
    const bool is_brief = waited < kBriefWait && worked < kBriefWork;
    brief_events_ = is_brief ? std::min(brief_events_ + 1, kBriefEventsNeeded) : 0;
  }

  // A thread that polls yields its core, and a busy program then keeps that for a whole time slice.
  // One such stall may be chance. If another follows soon, the machine has no core to spare.
  void on_polled(Clock::time_point began, Clock::time_point now) {
    if (now - began < kStall) {
      polls_since_stall_ = std::min(polls_since_stall_ + 1, kPollsBetweenStalls);
      return;
    }
    if (polls_since_stall_ < kPollsBetweenStalls) resume_at_ = now + kBackOff;
    polls_since_stall_ = 0;
  }

 private:
  int brief_events_ = 0;  // In a row.
  int polls_since_stall_ = kPollsBetweenStalls;
  Clock::time_point resume_at_;
};

// For one thread, which handles an event between one wait and the next.
class BusyPoll {
 public:
  // `poll` tells at once whether there is an event. If there is none, `sleep` waits for one.
  void wait(auto poll, auto sleep) {
    const Clock::time_point began = Clock::now();
    policy_.on_event(woke_at_ - began_at_, began - woke_at_);
    began_at_ = woke_at_ = began;
    bool found = false;
    if (policy_.should_poll(began)) {
      while (!found && woke_at_ < began + BusyPollPolicy::kMostPolling) {
        ::sched_yield();  // The thread that will cause the event may be waiting for this core.
        found = poll();
        woke_at_ = Clock::now();
      }
      policy_.on_polled(began, woke_at_);
    }
    if (found) return;
    sleep();
    woke_at_ = Clock::now();
  }

 private:
  using Clock = BusyPollPolicy::Clock;

  BusyPollPolicy policy_;
  Clock::time_point began_at_;  // Of the last wait.
  Clock::time_point woke_at_;
};

}  // namespace highwater::os
