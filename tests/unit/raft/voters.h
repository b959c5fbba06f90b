#pragma once

// A quorum on the simulated world. Each voter replicates a list of strings, and all are watched for
// two leaders in one term and for entries that differ.

#include <gmock/gmock.h>

#include "broker/raft/quorum.h"
#include "proto/raft.pb.h"
#include "testbed/sim/world/network.h"
#include "testbed/sim/world/store.h"

namespace highwater::raft {

// How many seeds a test tries. RAFT_SEEDS=10000 overrides its usual number.
uint64_t seeds(uint64_t usual);

class Voters {
 public:
  struct Options {
    int count = 3;
    uint64_t seed = 1;
    Safeguards safeguards;
    int entries_between_snapshots = 10'000;
  };

  explicit Voters(Options options);  // Voters are numbered from 1. None is started yet.
  ~Voters();

  Result<> try_start(int id);
  void start(int id);
  void start_all();  // Those that are down.
  void kill(int id);
  void power_cut(int id);
  void wipe(int id);
  void isolate(int id);

  bool up(int id) const;
  Quorum& quorum(int id);
  sim::Process& process(int id);
  sim::SimStore& store(int id);
  NodeSettings& settings(int id);
  bool admitted(int id);  // By what it has stored.
  const std::vector<int>& ids() const { return ids_; }
  std::vector<int> all_but(int id) const;
  static std::string host(int id) { return "voter" + std::to_string(id); }

  bool leading(int id) const;  // Its machine was told so.
  int leader() const;          // The one of the highest term, or 0.
  int await_leader(Duration limit = 10s, int other_than = 0);
  void propose(int id, const std::string& entry);
  bool commit(
      const std::string& entry);  // Through the leader, and waits until that has applied it.
  std::vector<std::string> applied(int id) const;  // Without Raft's own entries.
  int count(EventKind kind) const;

  // Stalls each link at the first Raft message that matches.
  void hold(std::function<bool(const pb::RaftMessage&)> matches);
  void lose_held();  // Resets all links, and holds nothing more.

  void run_for(Duration duration) { scheduler.run_for(duration); }

  sim::Scheduler scheduler;
  sim::SimNetwork network;
  std::vector<std::string> violations;
  std::vector<std::string> halts;
  std::string trace;
  std::function<void(int id, EventKind kind)> on_event;

 private:
  class Life;
  struct Voter;

  Voter& voter(int id) const;
  void end(int id, bool silently);
  void check_elected(int id, Term term);
  void check_applied(int id, LogIndex index, std::string_view entry);

  Options options_;
  Random random_;
  std::vector<int> ids_;
  std::vector<std::unique_ptr<Voter>> voters_;
  std::map<Term, int> leaders_;
  std::vector<std::string> committed_;
  std::map<EventKind, int> counts_;
};

}  // namespace highwater::raft
