#pragma once

// The invariants, and the types that report a violation of one.

#include <array>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/result.h"
#include "base/world/clock.h"

namespace highwater::sim {

struct Invariant {
  std::string_view name;
  std::string_view statement;
};

inline constexpr auto kInvariants = std::to_array<Invariant>({
    {"Durable", "An acknowledged record stays at its offset, until retention or compaction"},
    {"Complete", "Every replica that could be elected holds all records below the high watermark"},
    {"Eligible",
     "A replica that may lack records leads only if the topic or an operator allows it"},
    {"In sync", "Load with acks=all alone pushes no follower out of the ISR"},
    {"Match", "Replicas agree on all that they take for committed"},
    {"Stable read", "What a consumer was served never changes"},
    {"Monotone", "The end offset that a current leader reports never falls"},
    {"Once", "An idempotent producer's records, and a transaction's results, are written once"},
    {"One leader", "An epoch of a partition, or a term of the controllers, has one leader"},
    {"Owner", "Only the member that owns a partition commits its offset"},
    {"Atomic", "All of a transaction is visible or none is, as its client was told"},
    {"Client", "What a client tells its application is true of the log"},
    {"Audit", "The audit calls a write with acks=all lost only if a wrong clock deleted it"},
    {"Private", "A listener with SASL serves no client that lacks the password"},
    {"Live", "Work resumes in bounded time once enough of the cluster is healthy"},
});

struct Breach {
  std::string invariant;
  std::string what;
};

using CheckResult = Result<void, Breach>;

template <class... Args>
std::unexpected<Breach> breach(std::string invariant, fmt::format_string<Args...> format,
                               Args&&... args) {
  return std::unexpected(
      Breach{std::move(invariant), fmt::format(format, std::forward<Args>(args)...)});
}

struct Violation {
  std::string invariant;
  std::string what;
  std::vector<std::string> story;  // The events that led there.
  PartitionName partition;
  Instant time;
};

}  // namespace highwater::sim
