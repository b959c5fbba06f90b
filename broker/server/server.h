#pragma once

// A node as a real process: its world, its log, its health checks and its signals.

#include <functional>

#include "base/node_settings.h"

namespace highwater {

// Runs the node until SIGTERM or SIGINT has stopped it, and returns the process's exit status. If
// it cannot start, it prints one line that names the cause and returns 1. `started` is called once
// the data directory is locked and every listener is bound.
int run_node(const NodeSettings& settings, const std::function<void()>& started = {});

}  // namespace highwater
