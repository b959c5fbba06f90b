// What each fault does to a simulated cluster, and what undoes it.

#include "base/strings.h"
#include "broker/coordinators/internal_topics.h"
#include "testbed/audit/tap/traffic_recorder.h"
#include "testbed/sim/cluster.h"

namespace highwater::sim {
namespace {

// A node with both roles is struck as a broker, unless the fault asks for the controller.
bool names_controller(const Fault& fault, const Machine& machine) {
  return !machine.settings().is_broker || fault.targets.front().kind == Target::Kind::controller;
}

// Whether that remedy, given to a node, ends a fault of that kind on it.
bool ends(Fault::Kind remedy, Fault::Kind fault) {
  using enum Fault::Kind;
  if (remedy == heal) return fault != clock;
  if (remedy == resume) return fault == pause;
  return fault == kill || fault == stop || fault == power_cut || fault == wipe;
}

}  // namespace

NodeSet SimCluster::resolve(const Target& target) const {
  if (target.kind == Target::Kind::all) return brokers_ | controllers_;
  if (target.kind == Target::Kind::controller) return {checker.active_controller()};
  if (target.kind == Target::Kind::node)
    return {machines.contains(target.node) ? target.node : kNoNode};

  PartitionId id = tap::partition_named(checker.image(), target.partition);
  if (!target.key.empty()) {
    const bool of_group = target.kind == Target::Kind::coordinator;
    id = coordinating_partition(checker.image(), of_group ? kOffsetsTopic : kTransactionsTopic,
                                target.key);
  }
  const PartitionState* partition = checker.image().partition(id);
  if (!partition) return {kNoNode};
  if (target.kind != Target::Kind::follower) return {partition->leader};
  for (const NodeId replica : partition->replicas) {
    if (replica != partition->leader && partition->isr.contains(replica)) return {replica};
  }
  return {kNoNode};
}

void SimCluster::fault(std::string_view words) { CHECK(try_fault(words).has_value()); }

Result<> SimCluster::try_fault(std::string_view words) {
  const auto fault = Fault::parse(words);
  TRY(fault);
  if (fault->needs_chaos() || !fault->group.empty() || (fault->is_for_requests() && !testbed)) {
    return fail("{} needs a live cluster", in_quotes(words));
  }
  TRY(strike(std::string(words), *fault));
  if (fault->every) repeat(std::string(words), *fault);
  return {};
}

void SimCluster::repeat(const std::string& words, const Fault& fault) {
  scheduler.after(*fault.every, repeating_.guard([this, words, fault] {
    std::ignore = strike(words, fault);  // Its target may be back the next time.
    repeat(words, fault);
  }));
}

Result<> SimCluster::strike(const std::string& words, Fault fault) {
  using Kind = Fault::Kind;
  // Roles move, so what is undone must be the nodes that they meant at first.
  NodeSet nodes;
  NodeSet others;
  for (const Target& target : fault.targets) {
    NodeSet& side = fault.kind == Kind::cut && !nodes.empty() ? others : nodes;
    side = side | resolve(target);
  }
  if ((nodes | others).contains(kNoNode))
    return fail("the target of {} is no node now", in_quotes(words));
  trace.note(fmt::format("FAULT {}", words));
  if (fault.kind == Kind::heal && nodes.empty()) {
    heal_all();
    return {};
  }
  const bool mends =
      fault.kind == Kind::heal || fault.kind == Kind::start || fault.kind == Kind::resume;
  if (mends || fault.kind == Kind::restart) remedies_.emplace_back(fault.kind, nodes);
  const FaultId id =
      testbed && !mends ? testbed->begin({0, words, fault, nodes.list(), others.list()}) : 0;
  if (fault.kind == Kind::cut) fault.targets.clear();
  for (const NodeId other : others) fault.targets.push_back({.node = other});

  if (fault.kind == Kind::rolling_restart) restart_in_turn(brokers_.begin());
  if (fault.kind == Kind::heal) {
    heal(nodes);
    return {};
  }
  for (const NodeId node : nodes) apply(fault, node, true);
  if (!fault.lasts) return {};
  // To undo a fault that has been ended already might end a later one.
  auto undo = [this, id, fault, nodes, others, words, heals = heals_, earlier = remedies_.size()] {
    if (heals != heals_ && fault.kind != Kind::clock) return;  // No heal sets a clock back.
    trace.note(fmt::format("END OF {}", words));
    if (testbed) testbed->end(id);
    NodeSet left = nodes;
    for (const auto& [remedy, mended] : std::span(remedies_).subspan(earlier)) {
      if (!ends(remedy, fault.kind)) continue;
      left = others - mended == others ? left - mended : NodeSet();  // A cut heals from either end.
    }
    for (const NodeId node : left) apply(fault, node, false);
  };
  scheduler.after(*fault.lasts, undoing_.guard(std::move(undo)));
  return {};
}

void SimCluster::restart_in_turn(NodeSet::const_iterator next) {
  if (next == brokers_.end()) return;
  const bool all_in_sync = std::ranges::all_of(checker.image().partitions(), [](const auto& entry) {
    return entry.second.isr == NodeSet(entry.second.replicas);
  });
  if (all_in_sync) apply({Fault::Kind::restart}, *next++, true);
  scheduler.after(1s, repeating_.guard([this, next] { restart_in_turn(next); }));
}

void SimCluster::apply(const Fault& fault, NodeId node, bool on) {
  Machine& target = machines.at(node);
  switch (fault.kind) {
    using enum Fault::Kind;
    case kill:
      return on ? target.kill() : target.start();
    case stop:
      return on ? target.stop() : target.start();
    case restart:
      if (on) target.stop();
      return target.start();
    case start:
      return target.start();
    case pause:
      return on ? target.pause() : target.resume();
    case resume:
      return target.resume();
    case power_cut:
    case wipe:
      if (!on) return target.start();
      fault.kind == wipe ? target.wipe() : target.power_cut(power_cut_loss);
      return note_loss(node, fault.kind == wipe);
    case corrupt:
      if (on && names_controller(fault, target)) return target.store.corrupt();
      return on ? flip_a_bit(target) : void();
    case slow_disk:
      return target.slow_disk(on ? fault.by : Duration::zero());
    case disk_full:
      target.disk.full = on;
      return;
    case disk_error:
      return target.fail_syncs(on);
    case clock:
      return target.shift_clock(std::chrono::floor<Millis>(on ? fault.by : -fault.by));
    case heal:
      return this->heal({node});
    case isolate:
    case cut:
    case reset:
    case delay:
      return apply_to_links(fault, node, on);
    default:
      CHECK(false);
  }
}

void SimCluster::apply_to_links(const Fault& fault, NodeId node, bool on) {
  const auto one_way = [&](const std::string& from, const std::string& to) {
    if (!on) return network.heal(from, to);
    fault.kind == Fault::Kind::delay ? network.delay(from, to, fault.by, fault.jitter)
                                     : network.cut(from, to);
  };
  for (const std::string& other : hosts(fault, node)) {
    if (fault.kind == Fault::Kind::reset) {
      if (on) network.break_links(host_of(node), other);
      continue;
    }
    one_way(host_of(node), other);
    if (!fault.one_way) one_way(other, host_of(node));
  }
}

// The hosts at the other end of the links that a fault touches.
std::vector<std::string> SimCluster::hosts(const Fault& fault, NodeId node) const {
  using Others = Fault::Others;
  NodeSet nodes;
  std::vector<std::string> found;
  if (fault.kind == Fault::Kind::cut) {
    for (const Target& target : fault.targets) nodes.insert(target.node);
  } else {
    if (fault.from == Others::clients || fault.from == Others::all) found = client_hosts_;
    if (fault.from != Others::clients && fault.from != Others::controllers) nodes = brokers_;
    if (fault.from != Others::clients && fault.from != Others::brokers)
      nodes = nodes | controllers_;
  }
  for (const NodeId other : nodes - NodeSet{node}) found.push_back(host_of(other));
  return found;
}

void SimCluster::heal_all() {
  ++heals_;
  repeating_.renew();
  if (testbed) testbed->end_all();
  heal(brokers_ | controllers_);
}

void SimCluster::heal(const NodeSet& nodes) {
  for (const NodeId node : nodes) {
    std::vector<std::string> others = client_hosts_;
    for (const NodeId other : brokers_ | controllers_) others.push_back(host_of(other));
    for (const std::string& other : others) {
      network.heal(host_of(node), other);
      network.heal(other, host_of(node));
    }
    Machine& target = machines.at(node);
    target.disk.full = false;
    target.fail_syncs(false);
    target.slow_disk({});
    target.resume();
    target.start();
  }
}

void SimCluster::flip_a_bit(Machine& target) {
  const bool segment = random_.percent(80);
  std::vector<std::string> paths = target.disk.files();
  // Losses are tracked by path, so a file that awaits its rename gets its turn afterwards.
  std::erase_if(paths, [&](const std::string& path) {
    return target.disk.contents(path).empty() || path.ends_with(".new") ||
           path.ends_with(".log") != segment;
  });
  // A side file holds two copies, and survives damage to one.
  std::erase_if(paths, [&](const std::string& path) {
    return !segment && flipped_.contains({target.id(), path});
  });
  if (paths.empty()) return;
  const std::string path = random_.pick(paths);
  const auto bit = static_cast<int>(random_.below(8));
  flip(target.id(), path, random_.below(target.disk.contents(path).size()), bit);
}

void SimCluster::flip(NodeId node, const std::string& path, uint64_t position, int bit) {
  CHECK(machines.at(node).disk.flip_bit(path, position, bit));
  trace.note(fmt::format("a bit flips on node {}, in byte {} of {}", node, position, path));
  flipped_.emplace(node, path);
  checker.losses().on_flip(node, path, position, checker.image());
}

void SimCluster::note_loss(NodeId node, bool even_if_synced) {
  if (even_if_synced || !appends_are_synced) checker.losses().on_loss(node, checker.image());
}

}  // namespace highwater::sim
