#pragma once

// What the examples share: a way to be stopped, and a way to end.

#include <csignal>

#include "client/core/failure.h"

namespace example {

inline volatile std::sig_atomic_t stopping = 0;

inline void stop_on_signals() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { stopping = 1; });
}

inline void warn(const highwater::client::Failure& failure) {
  fmt::print(stderr, "{}\n", failure.message);
}

inline int exit_status(const highwater::client::Answer<>& outcome) {
  if (!outcome) warn(outcome.error());
  return outcome ? 0 : 1;
}

inline int usage(std::string_view text) {
  fmt::print(stderr, "Usage: {}\n", text);
  return 2;
}

}  // namespace example
