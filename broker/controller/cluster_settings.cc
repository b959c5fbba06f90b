#include "broker/controller/cluster_settings.h"

#include "broker/metadata/settings_in_force.h"

namespace highwater {
namespace {

constexpr const char* kMinIsr = "min.insync.replicas";
constexpr const char* kUncleanElection = "unclean.leader.election.enable";

bool holds_a_replica(const Image& image, NodeId broker) {
  return std::ranges::any_of(image.partitions(),
                             [&](const auto& entry) { return entry.second.has_replica(broker); });
}

}  // namespace

DurabilityDefaults safest_defaults(const NodeSettings& controller, const Image& image) {
  const DurabilityDefaults own = DurabilityDefaults::of(controller.topic_defaults);
  DurabilityDefaults safest{.min_insync_replicas = 1, .unclean_leader_election = true};
  bool any_broker = false;
  for (const auto& [id, broker] : image.brokers()) {
    if (broker.fenced && !holds_a_replica(image, id)) continue;
    any_broker = true;
    const DurabilityDefaults theirs = broker.defaults.value_or(own);
    safest.min_insync_replicas = std::max(safest.min_insync_replicas, theirs.min_insync_replicas);
    safest.unclean_leader_election &= theirs.unclean_leader_election;
  }
  if (!any_broker) return own;
  if (controller.given.contains(kMinIsr)) {
    safest.min_insync_replicas = std::max(safest.min_insync_replicas, own.min_insync_replicas);
  }
  if (controller.given.contains(kUncleanElection)) {
    safest.unclean_leader_election &= own.unclean_leader_election;
  }
  return safest;
}

Properties published_settings(const NodeSettings& controller, DurabilityDefaults defaults) {
  Properties published;
  for (const SettingDescription& setting : describe_node_settings(controller)) {
    if (std::ranges::count(kControllerSettings, setting.name) > 0) {
      published[setting.name] = setting.value;
    }
  }
  published[kMinIsr] = std::to_string(defaults.min_insync_replicas);
  published[kUncleanElection] = defaults.unclean_leader_election ? "true" : "false";
  return published;
}

}  // namespace highwater
