#pragma once

// Tests the invariants of docs/replication.md while a cluster runs. Its evidence is what clients
// were told and the bytes on each disk. What a broker believes, such as its high watermark, counts
// only as a claim to hold it to. It does not know which safeguards are on.

#include <map>
#include <optional>
#include <set>

#include "testbed/sim/history.h"
#include "testbed/sim/losses.h"
#include "testbed/sim/violation.h"

namespace highwater::sim {

class Checker {
 public:
  Checker(Machines& machines, Trace& trace)
      : machines_(machines), trace_(trace), losses_(machines) {}

  const std::optional<Violation>& violation() const { return violation_; }  // The first.
  void report(const PartitionName& partition, Breach breach);

  const Image& image() const { return image_; }  // The newest that any controller has committed.
  NodeId active_controller() const;
  const History* history(PartitionId id) const;
  int64_t committed_records() const;
  bool was_recreated(const std::string& topic) const { return deleted_.contains(topic); }
  Losses& losses() { return losses_; }

  // From clients.
  void on_acknowledged(PartitionId id, NodeId broker, const kafka::Batch& batch);
  void on_served(PartitionId id, NodeId broker, const Bytes& batches);
  Offset latest_offset(PartitionId id) const;  // The highest that any leader has reported.
  void on_latest_offset(PartitionId id, NodeId broker, LeaderEpoch epoch, Offset floor,
                        Offset reported);

  // From the cluster.
  void on_event(const Event& event);
  void after_turn(const Machine& machine);
  void check_all();

  bool records_expire = false;  // Whether retention or DeleteRecords may shorten a log.
  bool producers_expire = false;

 private:
  struct Partition {
    PartitionName name;
    History history;
    std::map<LeaderEpoch, NodeId> leaders;
    Offset latest_reported;
    bool promised = true;  // Until an unclean election.
  };

  void observe_controller(const Machine& machine);
  void adopt(const CommittedImage& newer);
  Partition* find(PartitionId id);
  void check(PartitionId id);
  void check_leader(PartitionId id, Partition& partition, NodeId broker, const StoredLog& log);
  void witness(PartitionId id, const StoredBatch& batch, History::Evidence evidence, NodeId broker);

  Machines& machines_;
  Trace& trace_;
  Losses losses_;
  std::optional<Violation> violation_;

  Image image_;
  LogIndex index_{0};
  std::map<NodeId, LogIndex> indexes_seen_;
  std::map<LogIndex, std::pair<uint32_t, NodeId>> images_seen_;  // A checksum, and whose it was.
  std::map<Term, NodeId> controllers_;

  std::map<PartitionId, Partition> partitions_;
  std::set<PartitionName> unclean_;  // An election there was decided, though perhaps not committed.
  int64_t unpromised_records_ = 0;   // Acknowledged after such an election, and in no history.
  std::set<std::string> deleted_;
  std::set<PartitionId> suspects_;  // To be checked when this turn ends.
};

}  // namespace highwater::sim
