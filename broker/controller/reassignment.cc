#include "broker/controller/reassignment.h"

namespace highwater {
namespace {

void drop_replicas(PartitionState& partition, const NodeSet& leaving) {
  std::erase_if(partition.replicas, [&](NodeId replica) { return leaving.contains(replica); });
  // They delete their logs. If one is added again, nothing may still vouch for what it once held:
  // neither these sets, nor a position that it reported in this leader epoch.
  partition.isr = partition.isr - leaving;
  partition.elr = partition.elr - leaving;
  partition.candidates = partition.candidates - leaving;
  partition.leader_epoch = partition.leader_epoch.next();
  for (const NodeId replica : leaving) partition.removed_replicas[replica] = partition.leader_epoch;

  if (leaving.contains(partition.leader)) {
    partition.leader = *std::ranges::find_first_of(partition.replicas, partition.isr);
  }
  if (leaving.contains(partition.last_leader)) partition.last_leader = partition.leader;
}

}  // namespace

void start_move(PartitionState& partition, std::vector<NodeId> target) {
  if (!partition.moving()) partition.moving_from = partition.replicas;
  const NodeSet wanted(target);
  for (const NodeId replica : wanted) partition.removed_replicas.erase(replica);
  std::erase_if(partition.replicas, [&](NodeId replica) { return wanted.contains(replica); });
  partition.replicas.insert(partition.replicas.begin(), target.begin(), target.end());
  partition.moving_to = std::move(target);
}

void continue_move(PartitionState& partition, int min_insync_replicas,
                   const Safeguards& safeguards) {
  if (!partition.moving()) return;
  const NodeSet from(partition.moving_from);
  const NodeSet to(partition.moving_to);
  const bool arrived = (to - from - partition.isr).empty();

  // Until it has arrived, only what a replaced move had added can go.
  const NodeSet leaving = NodeSet(partition.replicas) - (arrived ? to : to | from);
  const int min_isr = arrived ? std::min(min_insync_replicas, to.size()) : partition.min_isr;

  const NodeSet holders = partition.isr | partition.elr | partition.candidates;
  const bool loses_nothing = holders - leaving == holders && min_isr <= partition.min_isr;
  if ((partition.isr - leaving).size() < min_isr && !loses_nothing) return;

  if (!leaving.empty()) drop_replicas(partition, leaving);
  if (!arrived) return;
  partition.moving_from = partition.moving_to = {};
  partition.min_isr = min_isr;
  set_isr(partition, partition.isr, safeguards);  // A lower minimum would leave the ELR stale.
}

}  // namespace highwater
