#pragma once

// How a group's leader shares out partitions. Both assignors are pure functions.

#include <map>
#include <optional>
#include <vector>

#include "client/core/group_protocol.h"

namespace highwater::client {

enum class Assignor { range, cooperative_sticky };

std::string_view protocol_name(Assignor assignor);

struct GroupMember {
  std::string id;
  std::optional<std::string> instance_id;
  Subscription subscription;
};

using PartitionCounts = std::map<std::string, int32_t>;  // Of the topics that exist.
using Shares = std::map<std::string, Partitions>;        // For every member, by its id.

// Each topic is cut into equal ranges, so topics of one size stay side by side. Static members come
// first, in the order of their instances, and so keep their ranges when their member ids change.
Shares assign_range(std::vector<GroupMember> members, const PartitionCounts& counts);

// The shares are as even as the subscriptions allow, and within that, members keep what they own.
// A partition that must move is given to nobody. Its owner lets go and joins again, and that second
// round hands it over, so two members never read it at once.
Shares assign_cooperative_sticky(const std::vector<GroupMember>& members,
                                 const PartitionCounts& counts);

}  // namespace highwater::client
