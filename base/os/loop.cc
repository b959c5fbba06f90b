#include "base/os/loop.h"

#include "base/check.h"

namespace highwater::os {
namespace {

constexpr Duration kMostCostlyWorkInTurn = 20ms;
constexpr Duration kRestAfterCostlyWork = 1ms;  // Enough for another thread to take a turn.

}  // namespace

Loop::~Loop() {
  turn([this] { stop(); });
  for (Workers& pool : pools_) pool.finish();
  // What a task owns may, as it is destroyed, cancel a timer or leave another task.
  while (!posted_.empty() || !deferred_.empty() || !flushes_.empty() || !costly_.empty() ||
         !timers_.empty() || !unlocked_.empty()) {
    std::exchange(unlocked_, {});
    std::exchange(posted_, {});
    std::exchange(deferred_, {});
    std::exchange(flushes_, {});
    std::exchange(costly_, {});
    std::exchange(timers_, {});
  }
}

Instant Loop::now() const { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

WallTime Loop::wall_time() const {
  return std::chrono::floor<Millis>(std::chrono::system_clock::now());
}

TimerId Loop::schedule(Instant due, Task task) {
  const TimerId timer{due, ++timers_scheduled_};
  timers_.emplace(timer, std::move(task));
  return timer;
}

// The task is destroyed only once it is out of the map, since that may cancel other timers.
void Loop::cancel(TimerId timer) { timers_.extract(timer); }

void Loop::defer(Task task) { deferred_.push_back(std::move(task)); }

void Loop::at_flush(Task task) { flushes_.push_back(std::move(task)); }

void Loop::when_time_allows(Task task) { costly_.push_back(std::move(task)); }

void Loop::on_termination(Task task) {
  on_termination_ = std::move(task);
  poller_.catch_termination();
}

void Loop::stop() {
  stopped_ = true;
  poller_.wake();
}

void Loop::run_for(Duration time) {
  turn([] {});
  const Instant end = now() + time;
  for (Duration left = time; !stopped_ && left > Duration::zero(); left = end - now()) {
    serve(std::chrono::ceil<Millis>(left));
  }
}

void Loop::run() {
  turn([] {});  // Finishes whatever was begun outside a turn.
  while (!stopped_) serve(std::nullopt);
  for (Workers& pool : pools_) pool.finish();  // Their jobs use what is about to be torn down.
  const std::lock_guard last_turn_is_over(turn_mutex_);
}

// All that is ready joins one turn.
void Loop::serve(std::optional<Millis> timeout) {
  const std::span<const epoll_event> events = poller_.wait(timeout);
  if (events.empty()) return;
  turn([this, events] {
    for (const epoll_event& event : events) {
      if (!stopped_) dispatch(event);
    }
  });
}

void Loop::dispatch(const epoll_event& event) {
  switch (event.data.fd) {
    case Poller::kAlarm:
      return fire_timers();
    case Poller::kWoken:
      return run_posted();
    case Poller::kTerminated:
      return on_termination_();
    default:
      for (const uint32_t way : {EPOLLIN, EPOLLOUT}) {
        Socket* socket = sockets_[event.data.fd];  // An earlier task may have destroyed it.
        if (socket && !stopped_ && (event.events & (way | EPOLLERR | EPOLLHUP)) != 0) {
          socket->on_ready(way);
        }
      }
  }
}

void Loop::turn(Task event) {
  const std::lock_guard lock(turn_mutex_);
  turn_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  // Even an event that never runs is kept, so that what it owns is not destroyed on this thread
  // while another tears the logic down.
  if (stopped_) {
    deferred_.push_back(std::move(event));
  } else {
    std::exchange(event, nullptr)();
  }
  run_deferred_and_flushes();
  if (!costly_.empty()) run_costly_tasks();
  if (!stopped_) set_alarm();
  turn_thread_.store({}, std::memory_order_relaxed);
}

bool Loop::in_turn() const {
  return turn_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
}

void Loop::post(Task event) {
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(event));
  if (posted_.size() == 1) poller_.wake();
}

void Loop::run_posted() {
  std::unique_lock lock(posted_mutex_);
  std::vector<Task> events = std::exchange(posted_, {});
  lock.unlock();
  for (Task& event : events) stopped_ ? defer(std::move(event)) : std::exchange(event, nullptr)();
}

void Loop::offload(Pool pool, Task job, Task done) {
  workers(pool).submit([this, job = std::move(job), done = std::move(done)]() mutable {
    if (!stopped_) std::exchange(job, nullptr)();
    turn(std::move(done));
  });
}

void Loop::run_unlocked(Task job, Task done) {
  unlocked_.push_back({std::move(job), std::move(done)});
}

// Another thread may take a turn meanwhile, and run the tasks that this one has deferred so far.
void Loop::run_unlocked_jobs() {
  std::vector<Job> jobs = std::exchange(unlocked_, {});
  turn_thread_.store({}, std::memory_order_relaxed);
  turn_mutex_.unlock();
  for (Job& job : jobs) std::exchange(job.work, nullptr)();
  turn_mutex_.lock();
  turn_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  for (Job& job : jobs) stopped_ ? defer(std::move(job.done)) : std::exchange(job.done, nullptr)();
}

void Loop::run_deferred_and_flushes() {
  while (!stopped_ && !(unlocked_.empty() && deferred_.empty() && flushes_.empty())) {
    if (unlocked_.empty()) {
      run_all(deferred_.empty() ? flushes_ : deferred_);
    } else {
      run_unlocked_jobs();
    }
  }
}

void Loop::run_costly_tasks() {
  const Instant began = now();
  if (began < costly_resume_at_) return;
  while (!stopped_ && !costly_.empty()) {
    if (const Instant time = now(); time > began + kMostCostlyWorkInTurn) {
      costly_resume_at_ = time + kRestAfterCostlyWork;
      schedule(costly_resume_at_, [] {});  // So that there is another turn.
      return;
    }
    defer(std::move(costly_.front()));
    costly_.pop_front();
    run_deferred_and_flushes();
  }
}

void Loop::run_all(std::vector<Task>& tasks) {
  // By index, because a task may add to the list.
  for (size_t i = 0; i < tasks.size() && !stopped_; ++i) std::exchange(tasks[i], nullptr)();
  if (!stopped_) tasks.clear();
}

void Loop::fire_timers() {
  alarm_due_ = Instant::max();
  // A timer that these ones schedule waits for another turn, so that it cannot starve the sockets.
  const uint64_t newest = timers_scheduled_;
  const Instant time = now();
  while (!stopped_ && !timers_.empty()) {
    const TimerId first = timers_.begin()->first;
    if (first.due > time || first.number > newest) break;
    timers_.extract(timers_.begin()).mapped()();
  }
}

// The alarm is only ever moved earlier, and may ring for nothing. So a timer that is set and
// cancelled for each request costs no system call.
void Loop::set_alarm() {
  if (timers_.empty()) return;
  const Instant due = timers_.begin()->first.due;
  if (due >= alarm_due_) return;
  alarm_due_ = due;
  poller_.set_alarm(due);
}

Result<std::unique_ptr<Socket>> Socket::watch(Loop& loop, Descriptor descriptor) {
  TRY(loop.poller_.add(descriptor.get()));
  const auto number = static_cast<size_t>(descriptor.get());
  std::unique_ptr<Socket> socket(new Socket(loop, std::move(descriptor)));
  loop.sockets_.resize(std::max(loop.sockets_.size(), number + 1));
  loop.sockets_[number] = socket.get();
  return socket;
}

Socket::~Socket() {
  if (descriptor_.valid()) release();
}

Descriptor Socket::release() {
  loop_.poller_.remove(get());
  loop_.sockets_[get()] = nullptr;
  return std::move(descriptor_);
}

void Socket::await(uint32_t event, Task task) {
  CHECK(!waiter(event));
  waiter(event) = std::move(task);
  if ((interest_ & event) == 0) loop_.poller_.set_interest(get(), interest_ |= event);
}

// Most tasks wait again at once, so the interest ends only at an event that nobody waits for.
void Socket::on_ready(uint32_t event) {
  if (waiter(event)) return std::exchange(waiter(event), nullptr)();
  if ((interest_ & event) != 0) loop_.poller_.set_interest(get(), interest_ &= ~event);
}

}  // namespace highwater::os
