#include "broker/controller/recovery.h"

#include "base/lookup.h"

namespace highwater {

NodeId Recovery::longest_log(const PartitionState& partition, const Image& image,
                             bool patient) const {
  int answers = 0;
  NodeId longest;
  for (const NodeId replica : partition.replicas) {
    const CandidateLog* log = lookup(reports_, replica);
    // Only those that could be elected count, or the complete one might be among those that cannot.
    if (!log || !partition.candidates.contains(replica) || !image.is_live(replica) ||
        log->broker_epoch != image.broker(replica)->epoch ||
        log->leader_epoch != partition.leader_epoch) {
      continue;
    }
    ++answers;
    // To lead, a damaged log would have to drop all that follows the damage: an operator's call.
    if (log->damaged) continue;
    if (!longest.valid() || log->last > reports_.at(longest).last) longest = replica;
  }
  const int all = partition.candidates.size();
  return answers >= (patient ? all : std::min(all, partition.min_isr)) ? longest : kNoNode;
}

}  // namespace highwater
