#pragma once

// Which partition a key belongs to. The rule is the Java client's, so both can write to one topic.

#include <string_view>

#include "base/ids.h"

namespace highwater::client {

uint32_t murmur2(std::string_view bytes);
PartitionIndex partition_of_key(std::string_view key, size_t partitions);

}  // namespace highwater::client
