#pragma once

// Writes lines to a descriptor on a thread of its own, so that a reader who stalls holds up nobody.
// Lines that find the queue full are dropped, and a line in their place says how many. Safe on any
// thread.

#include <cstddef>
#include <memory>
#include <string>

namespace highwater {

class LogSink {
 public:
  // The process's own. It is never destroyed, so any thread may write until the process ends.
  static LogSink& standard_error();

  // From now on all that is printed to `stderr` goes through that sink: the node's log, a failed
  // CHECK, and what libraries print. `exit` and `abort` drain it.
  static void take_over_stderr();

  LogSink(int descriptor, size_t max_queued_bytes);
  LogSink(const LogSink&) = delete;
  LogSink& operator=(const LogSink&) = delete;
  ~LogSink();  // Leaves the thread to finish what is queued.

  void write(std::string line);  // With its newline.

  void stop_dropping();  // For the lines that say why the process ends.

  // Waits until all is written, or for one second. Safe in a signal handler.
  void drain() const;

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;  // Shared with the thread, which may be stuck in a write for ever.
};

}  // namespace highwater
