// libFuzzer's way into a target. With --seeds=DIR, the target's seeds are first written there.

#include <fstream>
#include <span>

#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kFlag = "--seeds=";
  for (const std::string_view argument : std::span(*argv, *argc)) {
    if (!argument.starts_with(kFlag)) continue;
    const std::string prefix = std::string(argument.substr(kFlag.size())) + "/seed-";
    int count = 0;
    for (const std::string& seed : highwater::fuzz::seeds()) {
      CHECK(std::ofstream(prefix + std::to_string(count++)) << seed << std::flush);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  highwater::fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
