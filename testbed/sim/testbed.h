#pragma once

// The ledger and the request faults of a simulated cluster: the same tap and the same audit as a
// live one has, with memory in place of its files.

#include "testbed/audit/audit.h"
#include "testbed/sim/checker.h"
#include "testbed/tap/tap.h"

namespace highwater::sim {

class Testbed final : public Orders {
 public:
  explicit Testbed(Scheduler& scheduler);

  // For one life of a node, which it must outlive.
  struct Tapped {
    Tapped(Testbed& testbed, const World& plain, NodeId node);

    ledger::Writer ledger;
    tap::Tap tap;
    World world;
  };

  FaultId begin(Order order);
  void end(FaultId id);
  void end_all();

  audit::Report audit(Machines& machines, const Image& image, const audit::Options& options);
  const std::vector<std::shared_ptr<File>>& ledger_files() const { return files_; }
  ledger::Time time() const;

  const std::vector<Order>& current() override { return orders_; }
  bool claim(const Order& order) override;
  void count_affected(const Order& order) override { ++affected_[order.id]; }
  void count_working_clients(int /*change*/) override {}

 private:
  ledger::Writer::Options new_file(NodeId node);

  std::shared_ptr<Process> process_;
  std::vector<std::shared_ptr<File>> files_;
  ledger::Writer faults_;
  std::vector<Order> orders_;
  FaultId last_id_ = 0;
  std::map<FaultId, int64_t> matched_;
  std::map<FaultId, int64_t> affected_;
};

}  // namespace highwater::sim
