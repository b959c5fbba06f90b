#pragma once

// What a node answers on its HTTP address.

#include <functional>

#include "base/os/http.h"
#include "broker/node_status.h"

namespace highwater {

struct HealthSource {
  std::function<bool()> ready;
  std::function<NodeStatus()> status;
};

// Serves /health, /ready and /v1/status.
os::HttpResponse answer_health(const os::HttpRequest& request, const HealthSource& node);

}  // namespace highwater
