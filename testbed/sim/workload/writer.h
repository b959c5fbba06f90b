#pragma once

// Writes unique values to one partition, and holds the log to what its producer said of each.

#include "client/core/producer/producer_core.h"
#include "testbed/sim/workload/application.h"

namespace highwater::sim {

class Writer final : public Application, Observer {
 public:
  Writer(SimCluster& cluster, std::string name, uint64_t seed, PartitionName partition, Acks acks,
         bool idempotent);

 private:
  struct Sent {
    int life = 0;
    int number = 0;
    bool logged = false;
    bool denied = false;  // The producer promised that it was not written.
  };

  void begin() override;
  void end() override { producer_.reset(); }
  void write_regularly();
  void write();
  void on_delivery(History::Claim claim, const Answer<client::Receipt>& receipt);
  Verdict on_logged(const PartitionName& partition, const History::Entry& entry) override;
  Verdict check(std::string_view value, const Sent& sent) const;

  PartitionName partition_;
  Acks acks_;
  bool idempotent_;
  int keys_;
  int lives_ = 0;
  int unanswered_ = 0;
  std::map<std::string, Sent, std::less<>> sent_;
  std::map<int, int> last_logged_;  // The number, for each life.
  std::optional<client::ProducerCore> producer_;
};

}  // namespace highwater::sim
