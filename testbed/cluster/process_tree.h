#pragma once

// A process's descendants, as /proc shows them.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace highwater::cluster {

std::vector<pid_t> descendants_of(pid_t root);
void signal_descendants(pid_t root, int signal);

// Of these roots, the one with a descendant that holds a TCP socket bound to this port.
std::optional<pid_t> root_holding_port(const std::vector<pid_t>& roots, uint16_t port);

}  // namespace highwater::cluster
