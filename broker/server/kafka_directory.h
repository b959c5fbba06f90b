#pragma once

// Tells a data directory of Apache Kafka from ours, before anything is written there.

#include <filesystem>

#include "base/result.h"

namespace highwater {

Result<> refuse_kafka_directory(const std::filesystem::path& directory);

}  // namespace highwater
