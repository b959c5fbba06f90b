#pragma once

// Turns the settings that place a node (roles, voters, listeners, directory) into its fields, and
// checks that they agree with one another.

#include "base/node_settings.h"

namespace highwater {

Result<> resolve_placement(NodeSettings& node, const Origins& origins);

}  // namespace highwater
