#pragma once

// What a request to alter settings makes of the ones that a topic or a broker has.

#include "base/node_settings.h"
#include "proto/controller.pb.h"
#include "proto/kafka/error_code.h"

namespace highwater {

Outcome<> check_topic_settings(const NodeSettings& node, const Properties& settings);

Outcome<Properties> altered_topic_settings(const NodeSettings& node, Properties settings,
                                           const pb::AlterSettings& request);
Outcome<Properties> altered_broker_settings(Properties settings, const pb::AlterSettings& request);

}  // namespace highwater
