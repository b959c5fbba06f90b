#pragma once

// One chaos run, through its phases: start the application, load and faults, heal, drain, SIGTERM,
// collect, audit.

#include "testbed/audit/audit.h"
#include "testbed/chaos/plan.h"
#include "testbed/control/injector.h"

namespace highwater::chaos {

struct RunOptions {
  cluster::Guest application;
  int instances = 1;
  std::string load;  // These two are for a shell, and may be empty.
  std::string collect;
  Plan plan;
  Duration duration{};
  Duration drain{};
  audit::Options audit;
  cluster::Path executed_plan;  // Is kept current, so that it outlasts any ending.
};

// Fails if a command cannot be started, the plan names what is not there, or a signal ends the run.
Result<audit::Report, control::FaultError> run_chaos(cluster::Supervisor& supervisor,
                                                     RunOptions options);

}  // namespace highwater::chaos
