#include "testbed/sim/world/scheduler.h"

namespace highwater::sim {

Scheduler::~Scheduler() {
  while (!queue_.empty()) cancel(queue_.begin()->first);
}

TimerId Scheduler::at(Instant due, Task task) {
  const TimerId id = next_id(due);
  ++scheduled_;
  queue_.emplace(id, std::move(task));
  return id;
}

// The task is destroyed outside the queue, because what it owns may cancel other tasks.
void Scheduler::cancel(TimerId id) { const auto cancelled = queue_.extract(id); }

void Scheduler::pass_time(Instant until) {
  if (until <= now_) return;
  if (before_time_passes) before_time_passes(until);
  now_ = until;
}

bool Scheduler::step(Instant limit) {
  if (queue_.empty() || queue_.begin()->first.due > limit) {
    pass_time(limit);
    return false;
  }
  pass_time(queue_.begin()->first.due);
  auto next = queue_.extract(queue_.begin());
  next.mapped()();
  return true;
}

void Scheduler::run_for(Duration duration) {
  for (const Instant limit = now_ + duration; step(limit);) {
  }
}

bool Scheduler::run_until(const std::function<bool()>& condition, Duration limit) {
  for (const Instant end = now_ + limit; !condition();) {
    if (!step(end)) return condition();
  }
  return true;
}

}  // namespace highwater::sim
