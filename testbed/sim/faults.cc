// What each fault does to a simulated cluster, and what undoes it.

#include "testbed/sim/cluster.h"

namespace highwater::sim {

NodeSet SimCluster::resolve(const Target& target) const {
  if (target.kind == Target::Kind::all) return brokers_ | controllers_;
  if (target.kind == Target::Kind::controller) return {checker.active_controller()};
  if (target.kind == Target::Kind::node) return {target.node};

  const TopicState* topic = checker.image().topic(target.partition.topic);
  CHECK(topic);
  const PartitionState& partition = state({topic->id, target.partition.index});
  if (target.kind == Target::Kind::leader) return {partition.leader};
  for (const NodeId replica : partition.replicas) {
    if (replica != partition.leader && partition.isr.contains(replica)) return {replica};
  }
  return {kNoNode};
}

void SimCluster::fault(std::string_view words) {
  auto parsed = Fault::parse(words);
  CHECK(parsed.has_value());
  Fault fault = std::move(*parsed);
  trace.note(fmt::format("FAULT {}", words));
  if (fault.kind == Fault::Kind::heal && fault.targets.empty())
    return heal(brokers_ | controllers_);

  // Roles move, so what is undone must be the nodes that they meant at first.
  NodeSet nodes;
  if (fault.kind == Fault::Kind::cut) {
    nodes = resolve(fault.targets[0]);
    const NodeSet others = resolve(fault.targets[1]);
    fault.targets.clear();
    for (const NodeId other : others) fault.targets.push_back({.node = other});
  } else {
    for (const Target& target : fault.targets) nodes = nodes | resolve(target);
  }
  CHECK(!nodes.contains(kNoNode));
  for (const NodeId node : nodes) apply(fault, node, true);

  if (!fault.lasts) return;
  scheduler.after(*fault.lasts, undoing_.guard([this, fault, nodes, words = std::string(words)] {
    trace.note(fmt::format("END OF {}", words));
    for (const NodeId node : nodes) apply(fault, node, false);
  }));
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

void SimCluster::heal(const NodeSet& nodes) {
  for (const NodeId node : nodes) {
    std::vector<std::string> others = client_hosts_;
    for (const NodeId other : nodes) others.push_back(host_of(other));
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
  flip(target.id(), path, random_.below(target.disk.contents(path).size()),
       static_cast<int>(random_.below(8)));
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
