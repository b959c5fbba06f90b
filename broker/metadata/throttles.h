#pragma once

// The only settings of a broker that can change while it runs. Kafka's reassignment tool sets them,
// reads them back and deletes them. They are stored, and limit nothing.

#include <array>
#include <string_view>

namespace highwater {

inline constexpr auto kThrottleSettings = std::to_array<std::string_view>({
    "follower.replication.throttled.rate",
    "leader.replication.throttled.rate",
    "replica.alter.log.dirs.io.max.bytes.per.second",
});

}  // namespace highwater
