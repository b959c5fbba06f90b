#pragma once

// Threads for calls that block. They start as they are needed, and take jobs in order.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/task.h"

namespace highwater::os {

class Workers {
 public:
  explicit Workers(size_t max_threads) : max_threads_(max_threads) {}
  ~Workers() { finish(); }

  void submit(Task job);  // From any thread.
  void finish();          // Waits for the jobs submitted so far. Later ones are dropped.

 private:
  void work();

  const size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool finishing_ = false;
};

}  // namespace highwater::os
