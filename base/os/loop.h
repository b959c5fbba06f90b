#pragma once

// The real clock, and the turns in which logic runs.
//
// A turn runs on whichever thread got its events, under one lock, because handing an event to
// another thread would cost a wake-up. Everything built on a loop is used only in a turn, or while
// no other thread can begin one. To tear down, stop the loop, destroy the logic, then what it ran
// on, and the loop last.

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/poller.h"
#include "base/os/workers.h"
#include "base/result.h"
#include "base/world/clock.h"

namespace highwater::os {

class Socket;

class Loop final : public Clock {
 public:
  ~Loop() override;

  Instant now() const override;
  WallTime wall_time() const override;
  TimerId schedule(Instant due, Task task) override;
  void cancel(TimerId timer) override;
  void defer(Task task) override;

  // Runs the task after this turn's deferred tasks, to write what they and its events queued.
  void at_flush(Task task);

  // Runs a costly task after the flush, or in a later turn if such tasks have made this one long.
  // Thousands of large replies take seconds to send, and heartbeats must get in between.
  void when_time_allows(Task task);

  // Runs the task on the first SIGTERM or SIGINT. After that, another ends the process at once.
  void on_termination(Task task);

  // Nothing runs after the current task, not even this turn's flush.
  void stop();

  // These are for use outside a turn; `post` is safe anywhere.
  void run_for(Duration time);  // Serves like `run`, and may be called again afterwards.
  void run();  // Serves sockets, timers and posted events until it is stopped and no job runs.
  void turn(Task event);  // Runs a whole turn on the calling thread, unless the loop is stopped.
  void post(Task event);  // Leaves the event for the thread that is in `run`.

  // Whether the calling thread is in a turn of this loop. Safe anywhere.
  bool in_turn() const;

  // Threads for calls that block. Each pool has its own, so that one which is slow starves no
  // other.
  enum class Pool { sync, metadata, read, compute, bulk, close, housekeeping, handshake };

  Workers& workers(Pool pool = Pool::housekeeping) { return pools_.at(std::to_underlying(pool)); }

  // Calls `job` on a worker, and then `done` as an event. Once the loop has stopped, neither.
  void offload(Pool pool, Task job, Task done);

  // Likewise, but the thread of this turn calls the job, with the lock released, before the turn's
  // deferred tasks. That saves two thread switches.
  void run_unlocked(Task job, Task done);

 private:
  friend class Socket;

  struct Job {
    Task work;
    Task done;
  };

  void serve(std::optional<Millis> timeout);
  void dispatch(const epoll_event& event);
  void run_posted();
  void run_unlocked_jobs();
  void run_deferred_and_flushes();
  void run_costly_tasks();
  void run_all(std::vector<Task>& tasks);
  void fire_timers();
  void set_alarm();

  // In the order of Pool.
  std::array<Workers, 8> pools_{Workers(8), Workers(4), Workers(8), Workers(2),
                                Workers(1), Workers(4), Workers(2), Workers(1)};
  Poller poller_;

  std::mutex posted_mutex_;
  std::vector<Task> posted_;

  std::mutex turn_mutex_;  // Guards the members of this group, and all logic.
  std::atomic<std::thread::id> turn_thread_;
  std::atomic<bool> stopped_ = false;
  std::vector<Job> unlocked_;
  std::vector<Task> deferred_;
  std::vector<Task> flushes_;
  std::deque<Task> costly_;
  Instant costly_resume_at_;
  std::map<TimerId, Task> timers_;
  uint64_t timers_scheduled_ = 0;
  Instant alarm_due_ = Instant::max();
  std::vector<Socket*> sockets_;  // By descriptor.
  Task on_termination_;
};

// A non-blocking socket that a loop watches. Destroying it drops the tasks that wait for it.
class Socket {
 public:
  static Result<std::unique_ptr<Socket>> watch(Loop& loop, Descriptor descriptor);
  ~Socket();

  int get() const { return descriptor_.get(); }
  Descriptor release();

  // The task runs once, as an event. The socket may turn out not to be ready after all.
  void when_readable(Task task) { await(EPOLLIN, std::move(task)); }
  void when_writable(Task task) { await(EPOLLOUT, std::move(task)); }

 private:
  friend class Loop;

  Socket(Loop& loop, Descriptor descriptor) : loop_(loop), descriptor_(std::move(descriptor)) {}
  Task& waiter(uint32_t event) { return event == EPOLLIN ? reader_ : writer_; }
  void await(uint32_t event, Task task);
  void on_ready(uint32_t event);

  Loop& loop_;
  Descriptor descriptor_;
  Task reader_;
  Task writer_;
  uint32_t interest_ = 0;  // As the poller has it.
};

}  // namespace highwater::os
