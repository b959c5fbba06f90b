#pragma once

// The controller's decisions about topics: where their replicas go, and their settings. A request
// that is refused, or only to be validated, writes nothing.

#include "broker/controller/leadership.h"
#include "broker/controller/placement.h"

namespace highwater {

class Topics {
 public:
  Topics(World& world, const NodeSettings& settings, Draft& draft, Leadership& leadership)
      : world_(world), settings_(settings), draft_(draft), leadership_(leadership) {}

  Outcome<> create(const pb::CreateTopic& request, bool validate_only);
  Outcome<> add_partitions(const pb::AddPartitions& request, bool validate_only);
  Outcome<> alter_settings(const pb::AlterSettings& request, bool validate_only);
  Outcome<> remove(TopicId id);

 private:
  Outcome<TopicState> find(TopicId id) const;
  Outcome<> check_name_is_free(const std::string& name) const;
  void write_partitions(TopicId topic, int first, const Placement& placement);

  World& world_;
  const NodeSettings& settings_;
  Draft& draft_;
  Leadership& leadership_;
};

}  // namespace highwater
