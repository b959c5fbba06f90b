#include "broker/server/log_sink.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "base/check.h"

namespace highwater {
namespace {

constexpr size_t kMaxQueuedLogBytes = 4 << 20;
constexpr int kDrainMillis = 1000;

size_t memory_of(const std::string& line) { return sizeof(std::string) + line.capacity(); }

// Gives up on an error, since there is nowhere to report it.
void write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor has made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

}  // namespace

struct LogSink::Queue {
  void push(std::string line) {
    bytes += memory_of(line);
    lines.push_back(std::move(line));
    changed.notify_one();
  }

  void report_dropped() {
    if (dropped == 0) return;
    push(fmt::format("warning: dropped {} lines of this log, which was not read fast enough\n",
                     std::exchange(dropped, 0)));
  }

  void run(int descriptor) {
    // Above all SIGPIPE: a reader who has gone must not end the process.
    sigset_t signals;
    ::sigfillset(&signals);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !lines.empty(); });
      if (lines.empty()) return;
      const std::string line = std::move(lines.front());
      lines.pop_front();
      lock.unlock();
      write_fully(descriptor, line);
      lock.lock();
      if (lines.empty()) report_dropped();
      bytes -= memory_of(line);
    }
  }

  size_t max_bytes = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> lines;
  std::atomic<size_t> bytes = 0;  // Of these lines, and of the one that is being written.
  size_t dropped = 0;
  bool closed = false;
};

LogSink& LogSink::standard_error() {
  static LogSink& sink = *new LogSink(STDERR_FILENO, kMaxQueuedLogBytes);
  return sink;
}

void LogSink::take_over_stderr() {
  const auto enqueue = [](void* sink, const char* bytes, size_t size) {
    static_cast<LogSink*>(sink)->write({bytes, size});
    return static_cast<ssize_t>(size);
  };
  FILE* const queued = ::fopencookie(&standard_error(), "w", {.write = enqueue});
  CHECK(queued != nullptr);
  std::setvbuf(queued, nullptr, _IOLBF, 0);
  stderr = queued;  // The GNU C library allows this.
  std::atexit([] { standard_error().drain(); });
  std::signal(SIGABRT, [](int number) {
    standard_error().drain();
    std::signal(number, SIG_DFL);
    std::raise(number);
  });
}

LogSink::LogSink(int descriptor, size_t max_queued_bytes) : queue_(std::make_shared<Queue>()) {
  queue_->max_bytes = max_queued_bytes;
  std::thread([queue = queue_, descriptor] { queue->run(descriptor); }).detach();
}

LogSink::~LogSink() {
  const std::lock_guard lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_one();
}

void LogSink::write(std::string line) {
  const std::lock_guard lock(queue_->mutex);
  // Once it drops, it waits for half of the queue to go, so that a slow reader gets few gaps.
  if (queue_->bytes > (queue_->dropped > 0 ? queue_->max_bytes / 2 : queue_->max_bytes)) {
    ++queue_->dropped;
    return;
  }
  queue_->report_dropped();
  queue_->push(std::move(line));
}

void LogSink::stop_dropping() {
  const std::lock_guard lock(queue_->mutex);
  queue_->max_bytes = SIZE_MAX;
}

void LogSink::drain() const {
  for (int waited = 0; queue_->bytes > 0 && waited < kDrainMillis; ++waited) ::poll(nullptr, 0, 1);
}

}  // namespace highwater
