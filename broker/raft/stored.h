#pragma once

// How a voter's state and log lie in its node's store.

#include "base/node_settings.h"
#include "base/store.h"
#include "broker/raft/core.h"

namespace highwater::raft {

struct Stored {
  VoterState state;
  Log log;
};

// Refuses what is damaged, of a newer format, another node's, or from another set of voters.
Result<Stored> load(Store& store, const NodeSettings& settings);

Result<> check_owner(Store& store, const NodeSettings& settings);  // Also for a node with no vote.

StoreBatch to_batch(const Changes& changes, const NodeSettings& settings);

}  // namespace highwater::raft
