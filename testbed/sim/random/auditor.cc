#include "testbed/sim/random/auditor.h"

namespace highwater::sim {

void Auditor::meddle_until(Instant end) {
  static constexpr std::array kFaults = {"drop-reply", "drop-request", "hold-request"};
  static constexpr std::array kRequests = {"Produce",         "Produce", "Fetch",    "OffsetCommit",
                                           "TxnOffsetCommit", "EndTxn",  "SyncGroup"};
  const Instant next = cluster_.scheduler.now() + random_.between(200ms, 4s);
  if (next > end) return;
  cluster_.scheduler.at(next, [this, end] {
    const char* fault = random_.pick(kFaults);
    const char* request = random_.pick(kRequests);
    cluster_.fault(fmt::format("{} {} --count {} --for 3s", fault, request, random_.between(1, 3)));
    meddle_until(end);
  });
}

void Auditor::check() {
  if (cluster_.checker.violation()) return;
  for (const audit::Finding& finding : cluster_.audit().findings) {
    const bool promised = finding.kind == audit::Kind::lost && !finding.with_acks_1;
    if (!promised || !cluster_.checker.history(finding.partition)) continue;
    cluster_.checker.report(
        finding.partition,
        {"Audit", fmt::format("it calls {} records lost, from offset {}: {}", finding.count,
                              finding.examples.front().offset, finding.cause)});
  }
}

}  // namespace highwater::sim
