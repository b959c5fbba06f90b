#pragma once

// The ledger and the request faults of a simulated cluster: the same tap and the same audit as a
// live one has, with memory in place of its files.

#include "testbed/audit/analysis/audit.h"
#include "testbed/audit/tap/tap.h"
#include "testbed/sim/checker.h"

namespace highwater::sim {

class Testbed final : public ActiveFaults {
 public:
  explicit Testbed(Scheduler& scheduler);

  // The tap of one node from a start to the next exit. It must outlive the Node.
  struct Tapped {
    Tapped(Testbed& testbed, const World& plain, NodeId node);

    ledger::Writer ledger;
    tap::Tap tap;
    World world;
  };

  FaultId begin(ActiveFault active);
  void end(FaultId id);
  void end_all();
  bool is_spent(const ActiveFault& active) const;  // It has struck as many requests as it may.

  audit::Report audit(Machines& machines, const Image& image, const audit::Options& options);
  const std::vector<std::shared_ptr<File>>& ledger_files() const { return files_; }
  ledger::Time time() const;

  const std::vector<ActiveFault>& current() override { return active_faults_; }
  bool claim(const ActiveFault& active) override;
  void count_affected(const ActiveFault& active) override { ++affected_[active.id]; }
  void count_working_clients(int /*change*/) override {}

 private:
  ledger::Writer::Options new_file(NodeId node);

  std::shared_ptr<Process> process_;
  std::vector<std::shared_ptr<File>> files_;
  ledger::Writer fault_ledger_;
  std::vector<ActiveFault> active_faults_;
  FaultId last_id_ = 0;
  std::map<FaultId, int64_t> matched_;
  std::map<FaultId, int64_t> affected_;
};

}  // namespace highwater::sim
