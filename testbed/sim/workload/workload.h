#pragma once

// The applications of one run, the mishaps that befall them, and what they must have done by its
// end.

#include "testbed/sim/workload/copier.h"
#include "testbed/sim/workload/holdups.h"
#include "testbed/sim/workload/reader.h"

namespace highwater::sim {

class Workload {
 public:
  Workload(SimCluster& cluster, const Scenario& scenario, uint64_t seed);

  void start();  // Once the topics exist. Mishaps begin too.
  void end_mishaps();
  void wind_down();

  bool all_read();
  bool all_copied();
  void check_finally();

 private:
  template <class Kind, class... Args>
  Kind& add(std::string_view role, Args&&... args);
  void add_writers_and_readers();
  void add_group();
  void add_pipeline();
  void suffer_regularly();
  void hold_something(Duration lasting);
  void hold_a_step_of_a_transaction();
  std::vector<PartitionName> partitions_of(const std::set<std::string>& topics) const;

  SimCluster& cluster_;
  const Scenario& scenario_;
  Random random_;
  Commits commits_;
  Copies copies_;
  Team listeners_;
  Team copiers_;
  std::vector<std::unique_ptr<Application>> applications_;
  std::vector<Application*> members_;  // Of either team.
  std::vector<Reader*> readers_;
  Holdups holdups_;
  Duration mishap_interval_;
  Lifetime mishaps_;
};

}  // namespace highwater::sim
