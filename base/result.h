#pragma once

// The outcome of something that is expected to fail now and then. It cannot be dropped silently.

#include <fmt/core.h>

#include <expected>
#include <string>
#include <utility>

namespace highwater {

struct Error {
  std::string message;  // One line that names the cause.
};

template <class T = void, class E = Error>
class [[nodiscard]] Result : public std::expected<T, E> {
 public:
  using std::expected<T, E>::expected;
};

template <class... Args>
std::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace highwater

// Returns from the calling function if the result is a failure.
#define TRY(...)                                                                     \
  do {                                                                               \
    if (auto&& tried = (__VA_ARGS__); !tried) return std::unexpected(tried.error()); \
  } while (false)
