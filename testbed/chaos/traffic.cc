#include "testbed/chaos/traffic.h"

#include "broker/coordination/internal_topics.h"
#include "testbed/control/groups.h"
#include "testbed/control/kafka_line.h"
#include "testbed/control/targets.h"

namespace highwater::chaos {
namespace {

constexpr Duration kLately = 4s;

}  // namespace

void TrafficWatch::look() {
  const Instant asked = cluster::time_now();
  survey_ = take_survey(cluster_);
  growth_.note(survey_.partitions, asked, cluster::time_now());
}

void TrafficWatch::look_at_groups() {
  for (const std::string& group : control::group_names(survey_)) {
    groups_.insert(group);
    const auto offsets = control::committed_offsets(survey_, group);
    if (offsets && std::exchange(committed_[group], *offsets) != *offsets)
      last_commit_ = cluster::time_now();
  }
}

bool TrafficWatch::groups_are_stable() const {
  return std::ranges::all_of(groups_, [&](const std::string& group) {
    const auto coordinator = control::coordinator_of(survey_, kOffsetsTopic, group);
    if (!coordinator) return false;
    const auto answer = control::ask(*coordinator, kafka::DescribeGroupsRequest{{group}});
    return answer && answer->groups.at(0).group_state == "Stable";
  });
}

Traffic TrafficWatch::traffic(const std::set<std::string>& judged_topics) const {
  Traffic traffic{.groups = {groups_.begin(), groups_.end()}};
  for (const Instant since : {cluster::time_now() - kLately, Instant::min()}) {
    for (const PartitionName& name : growth_.grown_since(since)) {
      if (traffic.topics.empty() || traffic.topics.back().name != name.topic) {
        traffic.topics.push_back({name.topic, {}, judged_topics.contains(name.topic)});
      }
      traffic.topics.back().partitions.push_back(name.index.value);
    }
    if (!traffic.topics.empty()) break;
  }
  return traffic;
}

}  // namespace highwater::chaos
