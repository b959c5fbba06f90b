#pragma once

// One simulated machine: a disk and a store that survive restarts, and the real Node code while it
// runs.

#include <map>
#include <memory>

#include "broker/node.h"
#include "testbed/sim/trace.h"
#include "testbed/sim/world/disk.h"
#include "testbed/sim/world/network.h"
#include "testbed/sim/world/store.h"

namespace highwater::sim {

class Testbed;

class Machine {
 public:
  Machine(Scheduler& scheduler, SimNetwork& network, Trace& trace, NodeSettings settings,
          Safeguards safeguards, uint64_t seed);
  ~Machine();

  NodeId id() const { return settings_.id; }
  const NodeSettings& settings() const { return settings_; }
  const Node* node() const;  // Null while it is down.
  bool paused() const;
  bool is_meant_to_run() const { return wanted_; }
  WallTime wall_time() const;  // By its own clock, while it runs.
  Millis clock_error() const { return clock_error_; }
  bool is_admitted_voter();     // Its store says that it counts in the quorum.
  bool has_seen_an_election();  // Likewise by its store.

  // From `start` until it is ended on purpose, a node that exits by itself is started again.
  void start();
  void stop();
  void kill();
  void power_cut(std::optional<Loss> loss = std::nullopt);
  void wipe();
  void pause();
  void resume();
  void shift_clock(Millis by);
  void merge_events(Duration longest_turn);  // Now, and after every restart.
  void slow_disk(Duration by);               // Zero: as fast as it was.
  void fail_syncs(bool failing);

  SimDisk disk;
  SimStore store;
  Testbed* testbed = nullptr;  // If set, it taps the node from its next start on.
  std::function<void()> after_turn;
  std::function<void(const Event&)> on_event;
  std::function<void(const std::string& reason)> on_crash;  // It gave up on a disk that works.

 private:
  struct Incarnation;

  void end(bool silently);
  void exit(std::optional<std::string> failure);

  Scheduler& scheduler_;
  SimNetwork& network_;
  Trace& trace_;
  NodeSettings settings_;
  Safeguards safeguards_;
  Random random_;
  std::unique_ptr<Incarnation> incarnation_;
  bool wanted_ = false;
  Millis clock_error_{0};
  Duration longest_turn_{};
  Duration slowness_{};
  Lifetime lifetime_;
};

using Machines = std::map<NodeId, Machine>;

inline std::string host_of(NodeId id) { return fmt::format("node-{}", id); }
inline Address kafka_address_of(NodeId id) { return {host_of(id), 9092}; }
inline Address sasl_address_of(NodeId id) { return {host_of(id), 9094}; }
inline Address peer_address_of(NodeId id) { return {host_of(id), 9192}; }

}  // namespace highwater::sim
