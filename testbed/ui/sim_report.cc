#include "testbed/ui/sim_report.h"

#include "base/plural.h"
#include "testbed/sim/random/simulation.h"
#include "testbed/ui/sim_recorder.h"

namespace highwater::ui {

Replay::Finding finding_of(const sim::Violation& violation) {
  const auto invariant =
      std::ranges::find(sim::kInvariants, violation.invariant, &sim::Invariant::name);
  return {.time = violation.time.time_since_epoch(),
          .headline = fmt::format("The invariant \"{}\" is broken", violation.invariant),
          .partition = violation.partition,
          .cause = violation.what + ".",
          .advice = invariant == sim::kInvariants.end()
                        ? ""
                        : fmt::format("The invariant says: {}.", invariant->statement),
          .kind = violation.invariant};
}

Replay replay_seed(uint64_t seed, const Safeguards& safeguards) {
  Replay replay;
  const sim::RunResult run =
      sim::simulate(seed, safeguards, {}, [&](sim::SimCluster& cluster, Task play) {
        SimRecorder recorder(cluster);
        recorder.records_raft_logs = true;
        play();
        replay = recorder.finish(cluster.audit({.for_replay = true}));
      });

  replay.title = fmt::format("Simulated run, seed {}", seed);
  for (const SafeguardName& safeguard : kSafeguardNames) {
    if (safeguards.sabotaged(safeguard.rule))
      replay.title += fmt::format(", without {}", safeguard.name);
  }
  replay.introduction = fmt::format("The real broker under random faults: {}. Digest {:016x}.",
                                    run.scenario, sim::add_to_digest(0, run));

  // The invariants give the verdict. The audit only explains the losses that the page draws, which
  // the faults and settings of a random run may well allow.
  std::erase_if(replay.findings,
                [](const Replay::Finding& finding) { return finding.kind != "lost"; });
  int64_t lost = 0;
  for (Replay::Finding& finding : replay.findings) {
    finding.fails = false;
    lost += finding.count;
    if (!run.violation) finding.advice += " This loss was allowed, and breaks no invariant.";
  }
  replay.verdict = Replay::Verdict::ok;
  replay.outcome =
      fmt::format("{} replicated, no invariant broken", count_of(run.committed_records, "record"));
  if (lost > 0) replay.outcome += fmt::format(", {} lost as their settings allow", lost);
  if (run.violation) {
    replay.verdict = Replay::Verdict::failed;
    replay.outcome = "An invariant is broken";
    replay.findings.insert(replay.findings.begin(), finding_of(*run.violation));
  }
  return replay;
}

}  // namespace highwater::ui
