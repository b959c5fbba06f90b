#include "testbed/chaos/growth.h"

#include <algorithm>

#include "broker/coordination/internal_topics.h"

namespace highwater::chaos {
namespace {

constexpr Duration kIdleAfter = 10s;  // Longer than a row of faults keeps a producer away.

}  // namespace

void LogGrowth::note(const std::vector<cluster::PartitionView>& partitions, Instant asked,
                     Instant answered) {
  for (const cluster::PartitionView& partition : partitions) {
    const auto end = partition.log_end.find(partition.leader);
    if (is_internal_topic(partition.name.topic) || end == partition.log_end.end()) continue;
    Log& log = logs_[partition.name];
    // A slow machine causes elections that no plan asked for.
    if (std::exchange(log.epoch, partition.leader_epoch) != partition.leader_epoch)
      upset_until(answered);
    if (std::exchange(log.end, end->second) != end->second) {
      log.grew_after = log.asked;
      log.grew_before = last_change_ = answered;
    }
    log.asked = asked;
  }
}

std::vector<PartitionName> LogGrowth::grown_since(Instant since) const {
  std::vector<PartitionName> names;
  for (const auto& [name, log] : logs_) {
    if (log.end > Offset(0) && log.grew_before >= since) names.push_back(name);
  }
  return names;
}

bool LogGrowth::has_writes_in_doubt() const {
  return std::ranges::any_of(grown_since(upset_until_ - kIdleAfter), [this](const auto& name) {
    return logs_.at(name).grew_after <= upset_until_;
  });
}

}  // namespace highwater::chaos
