#pragma once

// What a loop sleeps on: its sockets, an alarm, a wake-up from another thread, and a signal.
//
// This is epoll itself, and level-triggered. Asio's reactor has to register a socket again before
// each wait, which made one more system call for every request, and another for every turn.

#include <sys/epoll.h>

#include <array>
#include <optional>
#include <span>

#include "base/os/descriptor.h"
#include "base/result.h"
#include "base/time.h"

namespace highwater::os {

class Poller {
 public:
  // An event's `data.fd` is a socket, or one of these.
  static constexpr int kAlarm = -1;
  static constexpr int kWoken = -2;
  static constexpr int kTerminated = -3;

  Poller();  // Throws if the process has no descriptors left.

  Result<> add(int socket);
  void set_interest(int socket, uint32_t events);  // EPOLLIN, EPOLLOUT, both or neither.
  void remove(int socket);

  void set_alarm(Instant due);
  void wake();  // Safe anywhere.
  void catch_termination();

  // The events last until the next call. There may be none, even before the timeout.
  std::span<const epoll_event> wait(std::optional<Millis> timeout);

 private:
  void add_own(int descriptor, int name);

  Descriptor epoll_;
  Descriptor alarm_;
  Descriptor woken_;
  std::array<epoll_event, 256> events_{};
};

}  // namespace highwater::os
