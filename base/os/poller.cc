#include "base/os/poller.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>

#include "base/check.h"

namespace highwater::os {
namespace {

// Epoll reports a hang-up even to those who ask for nothing. This way it does so only once.
constexpr uint32_t kNoInterest = EPOLLONESHOT;

int or_throw(int result) {
  if (result < 0) throw std::system_error(errno, std::system_category(), "cannot wait for events");
  return result;
}

}  // namespace

Poller::Poller()
    : epoll_(or_throw(::epoll_create1(EPOLL_CLOEXEC))),
      alarm_(or_throw(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC))),
      woken_(or_throw(::eventfd(0, EFD_CLOEXEC))) {
  add_own(alarm_.get(), kAlarm);
  add_own(woken_.get(), kWoken);
}

// These are edge-triggered, so that they need not be read.
void Poller::add_own(int descriptor, int name) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = name}};
  or_throw(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event));
}

Result<> Poller::add(int socket) {
  epoll_event event{.events = kNoInterest, .data = {.fd = socket}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) == 0) return {};
  return fail("cannot watch a socket: {}", error_text());
}

void Poller::set_interest(int socket, uint32_t events) {
  epoll_event event{.events = events == 0 ? kNoInterest : events, .data = {.fd = socket}};
  or_throw(::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket, &event));
}

void Poller::remove(int socket) { ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr); }

void Poller::set_alarm(Instant due) {
  const Duration time = std::max<Duration>(due.time_since_epoch(), 1us);  // Zero turns it off.
  const itimerspec alarm{.it_value = {.tv_sec = time / 1s, .tv_nsec = time % 1s / 1ns}};
  or_throw(::timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &alarm, nullptr));
}

void Poller::wake() { ::eventfd_write(woken_.get(), 1); }

void Poller::catch_termination() {
  static const int signalled = or_throw(::eventfd(0, EFD_CLOEXEC));  // The handler outlives us.
  static std::atomic_flag caught;
  add_own(signalled, kTerminated);
  for (const int number : {SIGTERM, SIGINT}) {
    std::signal(number, [](int) {
      if (caught.test_and_set()) ::_exit(1);
      ::eventfd_write(signalled, 1);
    });
  }
}

std::span<const epoll_event> Poller::wait(std::optional<Millis> timeout) {
  const auto milliseconds = timeout ? std::min<int64_t>(timeout->count(), INT_MAX) : -1;
  const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                                 static_cast<int>(milliseconds));
  CHECK(count >= 0 || errno == EINTR);
  return std::span(events_).first(std::max(count, 0));
}

}  // namespace highwater::os
