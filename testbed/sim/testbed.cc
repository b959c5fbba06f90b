#include "testbed/sim/testbed.h"

#include "base/lookup.h"
#include "broker/broker.h"
#include "broker/coordinators/internal_topics.h"
#include "testbed/sim/stored_log.h"

namespace highwater::sim {
namespace {

class MemoryFile final : public File {
 public:
  uint64_t size() const override { return bytes_.size(); }
  Result<Bytes> read(uint64_t position, size_t length) const override {
    return Bytes(bytes_.substr(position, length));
  }
  Result<> append(const Chain& bytes) override {
    for (const Bytes& piece : bytes.pieces()) bytes_ += piece.view();
    return {};
  }
  Result<> truncate(uint64_t size) override {
    bytes_.resize(size);
    return {};
  }

 private:
  std::string bytes_;
};

const storage::Log* leading_log(const Machines& machines, const PartitionState& state) {
  const Machine* machine = lookup(machines, state.leader);
  if (!machine || !machine->node() || !machine->node()->broker()->replicas()) return nullptr;
  const Leader* leader = machine->node()->broker()->replicas()->find_leader(state.id);
  return leader && leader->epoch() == state.leader_epoch ? &leader->log() : nullptr;
}

}  // namespace

Testbed::Testbed(Scheduler& scheduler)
    : process_(std::make_shared<Process>(scheduler)), fault_ledger_(*process_, new_file(kNoNode)) {}

Testbed::Tapped::Tapped(Testbed& testbed, const World& plain, NodeId node)
    : ledger(plain.clock, testbed.new_file(node)),
      tap(plain, node, testbed, &ledger),
      world{plain.clock,  tap,          plain.peers,      plain.disk, plain.store,
            plain.random, plain.events, plain.safeguards, plain.halt} {}

ledger::Writer::Options Testbed::new_file(NodeId node) {
  return {node, files_.emplace_back(std::make_shared<MemoryFile>()), [this] { return time(); }};
}

ledger::Time Testbed::time() const {
  const Duration elapsed = process_->now().time_since_epoch();
  return process_->wall_time() + elapsed % 1ms;
}

FaultId Testbed::begin(ActiveFault active) {
  active.id = ++last_id_;
  fault_ledger_.add(ledger::FaultBegan{active.id, active.words, active.nodes});
  active_faults_.push_back(std::move(active));
  return last_id_;
}

void Testbed::end(FaultId id) {
  if (std::erase_if(active_faults_, [id](const ActiveFault& active) { return active.id == id; }) ==
      0)
    return;
  fault_ledger_.add(ledger::FaultEnded{id, affected_[id]});
}

void Testbed::end_all() {
  while (!active_faults_.empty()) end(active_faults_.back().id);
}

bool Testbed::is_spent(const ActiveFault& active) const {
  const RequestFilter& requests = active.fault.requests;
  const int64_t* matched = lookup(matched_, active.id);
  return requests.count && matched && *matched >= requests.after + *requests.count;
}

bool Testbed::claim(const ActiveFault& active) {
  const bool its_turn = active.fault.requests.takes(matched_[active.id]++);
  if (its_turn) count_affected(active);
  return its_turn;
}

audit::Report Testbed::audit(Machines& machines, const Image& image,
                             const audit::Options& options) {
  fault_ledger_.flush();
  audit::Evidence evidence{.time = time()};
  for (const auto& file : files_) evidence.ledger.push_back(ledger::Reader::open(file).value());
  for (const auto& [id, state] : image.partitions()) {
    audit::FinalLog final{id, image.name_of(id), "has no leader", state.leader_epoch};
    if (const storage::Log* log = leading_log(machines, state)) {
      final = {
          id, final.name, std::nullopt, final.epoch, log->high_watermark(), log->log_end_offset()};
      final.brokers = state.replicas;
      final.synced_by_timer =
          log->settings().flush_time < Millis::max() && log->settings().flush_messages != 1;
    }
    if (!is_internal_topic(final.name.topic)) evidence.logs.push_back(final);
  }
  evidence.read = [&](const audit::FinalLog& final, const auto& visit) -> Result<Offset> {
    const PartitionState& state = *image.partition(final.id);
    const Offset start = leading_log(machines, state)->log_start_offset();
    const StoredLog stored =
        StoredLog::read(machines.at(state.leader).disk, final.id.topic, final.name);
    if (stored.end() < final.high_watermark && start < final.high_watermark)
      return fail("is damaged on its leader");
    for (const StoredBatch& batch : stored.batches) {
      if (batch.end_offset() <= start || batch.base_offset >= final.high_watermark) continue;
      visit(kafka::Batch{batch, Bytes(nullptr, batch.bytes)});
    }
    return start;
  };
  evidence.affected_so_far = [this](FaultId id) { return affected_[id]; };
  return run_audit(std::move(evidence), options).value();
}

}  // namespace highwater::sim
