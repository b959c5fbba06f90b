#pragma once

// Everything about a random run that is settled before it starts, all drawn from its seed.

#include "testbed/sim/cluster.h"

namespace highwater::sim {

// As likely to be within any one order of magnitude as within another.
Duration draw_scale(Random& random, Duration least, Duration most);
Millis draw_millis(Random& random, Duration least, Duration most);

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return random.pick(choices);
}

inline constexpr char kResults[] = "results";  // The topic that a pipeline writes.

struct Scenario {
  ClusterOptions cluster;
  NodeSettings settings;  // What all nodes share.
  Duration network_latency{};
  Duration disk_latency{};

  std::set<std::string> inputs;  // The topics that plain producers write.
  int partitions = 1;            // Of each topic.
  int replication_factor = 1;
  int lowest_min_isr = 1;  // The promise covers one lossy replica fewer than this.

  bool changes_min_isr = false;
  bool recreates_topics = false;
  bool deletes_records = false;
  bool moves_replicas = false;
  bool has_group = false;
  bool has_pipeline = false;
  bool producers_expire = false;
  bool coordinators_forget = false;  // Offsets and transactional ids expire within the run.

  static Scenario draw(Random& random);
  std::set<std::string> topics() const;
  std::string describe() const;
};

}  // namespace highwater::sim
