#pragma once

// Shows what a safeguard is for. One story is told to a cluster that has the safeguard, where no
// invariant may break, and to one that lacks it, where the named invariant must be the first to.
// The story is not told which cluster it has.

#include "tests/unit/broker/story.h"

namespace highwater::sim {

// Prints the checker's account of the violation. STORY_SEEDS=N tries more timings than the usual.
void tell_both_ways(std::string_view safeguard, std::string_view invariant,
                    const std::function<void(Story&)>& story, ClusterOptions options = {});

}  // namespace highwater::sim
