#pragma once

// Moving a partition to other brokers, as pure functions of its state: grow, wait for the ISR, then
// shrink. A replica that is known to be complete is dropped only once min.insync.replicas of those
// that stay are in sync, so no step of a move leaves a committed record on fewer than that.

#include "broker/controller/election.h"

namespace highwater {

// Only ever adds replicas. It replaces a move that is running, and given `moving_from` cancels it.
void start_move(PartitionState& partition, std::vector<NodeId> target);

// Drops the replicas that are no longer wanted and ends the move, as far as that is safe by now.
void continue_move(PartitionState& partition, int min_insync_replicas,
                   const Safeguards& safeguards);

}  // namespace highwater
