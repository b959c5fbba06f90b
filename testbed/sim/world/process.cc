#include "testbed/sim/world/process.h"

namespace highwater::sim {
namespace {

constexpr WallTime kFirstWallTime{Millis(1'800'000'000'000)};

Task pop(std::deque<Task>& tasks) {
  Task first = std::move(tasks.front());
  tasks.pop_front();
  return first;
}

}  // namespace

WallTime Process::wall_time() const {
  return kFirstWallTime + std::chrono::floor<Millis>(now().time_since_epoch()) + wall_clock_error;
}

TimerId Process::schedule(Instant due, Task task) {
  const TimerId id = scheduler_.next_id(due);
  return scheduler_.at(due, [self = shared_from_this(), id, task = std::move(task)]() mutable {
    if (!self->holds_events()) return self->run(std::move(task));
    self->held_timers_.insert(id);
    self->run([process = self.get(), id, task = std::move(task)]() mutable {
      if (process->held_timers_.erase(id) > 0) task();
    });
  });
}

void Process::cancel(TimerId timer) {
  scheduler_.cancel(timer);
  held_timers_.erase(timer);
}

void Process::run(Task event) {
  if (ended_) return;
  if (holds_events()) return held_.push_back(std::move(event));
  const auto self = shared_from_this();
  in_turn_ = true;
  event();
  finish_turn();
}

void Process::finish_turn() {
  while (!ended_ && !deferred_.empty()) pop(deferred_)();
  while (!ended_ && !flushes_.empty()) pop(flushes_)();
  observe();
  if (ended_ || !merges_events() || random_.percent(50)) return;
  busy_ = true;
  scheduler_.after(random_.between(0us, longest_turn_), [self = shared_from_this()] {
    self->busy_ = false;
    self->run_held();
  });
}

void Process::observe() {
  in_turn_ = false;
  if (!ended_ && after_turn) after_turn();
}

void Process::merge_events(Duration longest_turn, uint64_t seed) {
  longest_turn_ = longest_turn;
  random_ = Random(seed);
}

void Process::run_held() {
  while (!ended_ && !holds_events() && !held_.empty()) {
    while (merges_events() && !ended_ && held_.size() > 1) {
      in_turn_ = true;
      pop(held_)();
      observe();
    }
    run(pop(held_));
  }
}

void Process::resume() {
  const auto self = shared_from_this();
  paused_ = false;
  run_held();
}

void Process::end() {
  ended_ = true;
  // Dropped later, because the process may be ending itself from inside one of its events.
  scheduler_.after({}, [self = shared_from_this()] {
    for (auto* tasks : {&self->held_, &self->deferred_, &self->flushes_}) {
      while (!tasks->empty()) pop(*tasks);
    }
  });
}

}  // namespace highwater::sim
