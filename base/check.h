#pragma once

// CHECK is for this program's own bugs. It stays on in optimised builds, and is never applied to
// bytes from outside.

namespace highwater {

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace highwater

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : ::highwater::check_failed(#__VA_ARGS__, __FILE__, __LINE__))
