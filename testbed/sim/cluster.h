#pragma once

// A whole cluster of real nodes in simulated time. One seed gives one run. A checker watches all
// that happens, so a scripted test only has to say what it expects beyond the invariants.

#include <deque>
#include <set>

#include "proto/kafka/messages/produce.h"
#include "proto/kafka/records.h"
#include "testbed/faults/fault.h"
#include "testbed/sim/checker.h"
#include "testbed/sim/client.h"
#include "testbed/sim/testbed.h"

namespace highwater::sim {

using kafka::Acks;

struct ClusterOptions {
  int brokers = 3;      // Numbered from 1.
  int controllers = 3;  // Numbered from 101, unless they are combined with the first brokers.
  bool combined = false;
  uint64_t seed = 1;
  size_t descriptors = 1024;  // Of each node.
  Safeguards safeguards;
  std::function<void(NodeSettings&)> configure;
  std::function<void(const Trace::Line&)> listener;
  bool audited = false;            // It keeps a ledger, and takes the faults that are for requests.
  std::optional<SaslLogin> login;  // If set, brokers also listen with SASL, for this user.
};

// One attempt to write, which is never retried.
struct Write {
  bool finished = false;
  std::optional<ErrorCode> error;  // None if no reply came.
  Offset offset;

  bool acknowledged() const { return error == ErrorCode::none; }
};

class SimCluster {
 public:
  // It runs until every node is ready.
  explicit SimCluster(ClusterOptions options = {});

  void run_for(Duration duration) { scheduler.run_for(duration); }
  bool run_until(const std::function<bool()>& condition, Duration limit = 60s) {
    return scheduler.run_until(condition, limit);
  }

  // Faults (faults.cc). For `fault`, text that does not parse or that names no node is the caller's
  // bug.
  void fault(std::string_view words);
  Result<> try_fault(std::string_view words);
  void heal(const NodeSet& nodes);  // Heals them, and their links to each other and to clients.
  void heal_all();                  // As the fault `heal` does, but without a line in the trace.
  void make_faults_last() { undoing_.renew(); }
  void flip(NodeId node, const std::string& path, uint64_t position, int bit = 0);
  NodeSet resolve(const Target& target) const;  // Has kNoNode if there is none.
  audit::Report audit(const audit::Options& options = {}) {
    return testbed->audit(machines, checker.image(), options);
  }

  std::unique_ptr<SimClient> add_client();
  Machine& machine(int id) { return machines.at(NodeId(id)); }
  const NodeSet& brokers() const { return brokers_; }
  const NodeSet& controllers() const { return controllers_; }
  const PartitionState& state(PartitionId id) const;  // As the controllers have committed it.
  StoredLog stored(int broker, PartitionId id);
  std::string violated() const;  // The invariant's name, or nothing.

  // What a client would do (story.cc). These run the cluster until they have their answer.
  template <class Request>
  Result<typename Request::Response> call(NodeId broker, const Request& request,
                                          int16_t version = Request::kApi.newest) {
    std::optional<Result<typename Request::Response>> answer;
    const auto client = add_client();
    if constexpr (requires { checker.on_request(request); }) checker.on_request(request);
    client->send(
        broker, request, 40s, [&](auto response) { answer = std::move(response); }, version);
    run_until([&] { return answer.has_value(); });
    return *answer;
  }
  // Its replicas are these, or else the first three brokers, and the first of them leads.
  PartitionId create_partition(const std::string& topic, const Properties& settings = {},
                               std::vector<int> replicas = {});
  void alter_topic(const std::string& topic, const Properties& settings);
  std::vector<std::string> read_all(PartitionId id);  // The values that its leader serves.
  NodeId any_ready_broker() const;

  // This returns at once. The write goes to the leader, unless a broker is named.
  const Write& produce(PartitionId id, std::string value, Acks acks = Acks::all,
                       const kafka::BatchOptions& producer = {}, NodeId broker = kNoNode);
  const Write& await(const Write& write);

  Scheduler scheduler;
  SimNetwork network;
  Trace trace{scheduler};
  std::optional<Testbed> testbed;
  Machines machines;
  Checker checker{machines, trace};
  std::optional<SaslLogin> login;
  bool appends_are_synced = false;  // Then a power cut does not excuse a replica.
  std::optional<Loss> power_cut_loss = Loss::everything;  // Of what was not synced; none: any.

 private:
  void add_machine(NodeId id, const ClusterOptions& options);
  void check_regularly();
  Result<> strike(const std::string& words, Fault fault);
  void repeat(const std::string& words, const Fault& fault);
  void restart_in_turn(NodeSet::const_iterator next);
  void apply(const Fault& fault, NodeId node, bool on);
  void apply_to_links(const Fault& fault, NodeId node, bool on);
  std::vector<std::string> hosts(const Fault& fault, NodeId node) const;
  void flip_a_bit(Machine& target);
  void note_loss(NodeId node, bool even_if_synced);

  Random random_;
  NodeSet brokers_;
  NodeSet controllers_;
  std::vector<std::string> client_hosts_;
  std::deque<std::unique_ptr<SimClient>> story_clients_;
  std::deque<Write> writes_;
  std::set<std::pair<NodeId, std::string>> flipped_;
  int64_t heals_ = 0;                                      // Of the whole cluster.
  std::vector<std::pair<Fault::Kind, NodeSet>> remedies_;  // For single nodes, in order.
  Lifetime undoing_;
  Lifetime repeating_;
};

}  // namespace highwater::sim
