#include "base/check.h"

#include <fmt/core.h>

#include <cstdlib>

namespace highwater {

void check_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "highwater: bug at {}:{}: expected {}\n", file, line, condition);
  std::abort();
}

}  // namespace highwater
