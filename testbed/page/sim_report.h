#pragma once

// The replay of one seed of `highwater sim`.

#include "base/safeguards.h"
#include "testbed/page/replay.h"

namespace highwater::page {

Replay replay_seed(uint64_t seed, const Safeguards& safeguards);

}  // namespace highwater::page
