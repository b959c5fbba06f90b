#pragma once

// One random run, from its seed alone: load and faults, then the least healing that should be
// enough, then all of it, and a last look at everything.

#include <functional>
#include <optional>
#include <string>

#include "base/safeguards.h"
#include "testbed/sim/trace.h"
#include "testbed/sim/violation.h"

namespace highwater::sim {

struct RunResult {
  Duration simulated{};
  int64_t committed_records = 0;
  uint64_t digest = 0;
  MarkCounts marks{};
  std::string scenario;
  std::optional<Violation> violation;
};

RunResult simulate(uint64_t seed, const Safeguards& safeguards,
                   const std::function<void(const Trace::Line&)>& listener = {});

}  // namespace highwater::sim
