#include "testbed/sim/random/auditor.h"

#include "base/plural.h"
#include "broker/coordinators/internal_topics.h"
#include "testbed/audit/analysis/causes.h"

namespace highwater::sim {
namespace {

bool is_early_deletion(const audit::Finding& finding) {
  return finding.cause == audit::explain(audit::Cause::deleted_early).cause;
}

}  // namespace

void Auditor::meddle_until(Instant end) {
  static constexpr std::array kFaults = {"drop-reply", "drop-request", "hold-request"};
  static constexpr std::array kRequests = {"Produce",         "Produce", "Fetch",    "OffsetCommit",
                                           "TxnOffsetCommit", "EndTxn",  "SyncGroup"};
  const Instant next = cluster_.scheduler.now() + random_.between(200ms, 4s);
  if (next > end) return;
  cluster_.scheduler.at(next, [this, end] {
    const char* fault = random_.pick(kFaults);
    const std::string_view request = random_.pick(kRequests);
    const std::string filter = fmt::format("--count {} --for 3s", random_.between(1, 3));
    cluster_.fault(fmt::format("{} {} {}", fault, request, filter));
    if (request == "SyncGroup")  // Its counterpart under group.protocol=consumer.
      cluster_.fault(fmt::format("{} ConsumerGroupHeartbeat {}", fault, filter));
    meddle_until(end);
  });
}

void Auditor::check() {
  if (cluster_.checker.violation()) return;
  const audit::Report report = cluster_.audit();
  for (const auto& [id, state] : cluster_.checker.image().partitions()) demand_alarm(report, id);
  for (const audit::Finding& finding : report.findings) {
    const bool promised = finding.kind == audit::Kind::lost && !finding.with_acks_1;
    if (!promised || !cluster_.checker.history(finding.partition)) continue;
    if (is_early_deletion(finding) && cluster_.checker.had_fast_leader(finding.partition)) continue;
    cluster_.checker.report(finding.partition,
                            {"Audit", fmt::format("it calls {} lost, from offset {}: {}",
                                                  count_of(finding.count, "record"),
                                                  finding.examples.front().offset, finding.cause)});
  }
}

void Auditor::demand_alarm(const audit::Report& report, PartitionId id) {
  const PartitionName name = cluster_.checker.image().name_of(id);
  const NodeId leader = cluster_.state(id).leader;
  if (report.unsettled || is_internal_topic(name.topic) || !cluster_.checker.history(name)) return;
  const PartitionHistory::Entry* entry = cluster_.checker.first_unexpired(name);
  if (!entry || entry->observation.evidence != PartitionHistory::Evidence::acknowledged ||
      cluster_.stored(leader.value, id).start < entry->header.end_offset()) {
    return;
  }
  if (std::ranges::any_of(report.findings, [&](const audit::Finding& finding) {
        return finding.partition == name && is_early_deletion(finding);
      })) {
    return;
  }
  cluster_.checker.report(name, {"Audit", fmt::format("it misses that offset {} was deleted early",
                                                      entry->header.base_offset)});
}

}  // namespace highwater::sim
