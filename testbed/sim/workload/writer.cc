#include "testbed/sim/workload/writer.h"

namespace highwater::sim {
namespace {

constexpr int kMaxUnanswered = 24;

}  // namespace

WriterApp::WriterApp(SimCluster& cluster, std::string name, uint64_t seed, PartitionName partition,
                     Acks acks, bool idempotent)
    : SimApplication(cluster, std::move(name), seed),
      partition_(std::move(partition)),
      acks_(acks),
      idempotent_(idempotent),
      keys_(one_of(random_, {3, 20, 200})) {
  cluster.checker.add(*this);
}

void WriterApp::begin() {
  client::ProducerSettings settings = draw_producer_settings();
  settings.acks = acks_;
  settings.idempotent = idempotent_;
  // A log that knows nothing of a producer takes any sequence, which is how to get near the wrap.
  const auto first_sequence = random_.percent(30) ? INT32_MAX - random_.between(0, 50) : 0;
  producer_.emplace(environment(), settings,
                    client::ProducerQuirks{.first_sequence = static_cast<int32_t>(first_sequence)});
  ++incarnations_;
  unanswered_ = 0;
  write_regularly();
}

void WriterApp::write_regularly() {
  if (winding_down_) return;
  pace_.start(think_time(), [this] { write_regularly(); });
  for (auto left = random_.between(1, 4); left > 0 && unanswered_ < kMaxUnanswered; --left) write();
}

void WriterApp::write() {
  const Sent sent{incarnations_, static_cast<int>(sent_.size()) + 1};
  PartitionHistory::Claim claim{.key = fmt::format("key-{}", random_.below(keys_))};
  if (!random_.percent(5)) claim.value = fmt::format("{}/{}", name(), sent.number);
  client::Reply<client::Receipt> reply =
      lifetime_.guard([this, claim](const auto& receipt) { on_delivery(claim, receipt); });
  const auto taken = producer_->offer({.topic = partition_.topic,
                                       .key = claim.key,
                                       .value = claim.value,
                                       .partition = partition_.index},
                                      reply);
  if (!taken || !*taken) return;
  ++unanswered_;
  if (claim.value) sent_[*claim.value] = sent;
}

void WriterApp::on_delivery(PartitionHistory::Claim claim, const Answer<client::Receipt>& receipt) {
  --unanswered_;
  if (receipt && acks_ == Acks::all) {
    claim.offset = receipt->offset;
    claim.observation.evidence = PartitionHistory::Evidence::acknowledged;
    cluster_.checker.on_told(partition_, claim);
  } else if (!receipt && !receipt.error().maybe_written && claim.value) {
    Sent& sent = sent_.at(*claim.value);
    sent.denied = true;
    cluster_.checker.judge(partition_, check(*claim.value, sent));
  }
}

CheckResult WriterApp::on_logged(const PartitionName& partition,
                                 const PartitionHistory::Entry& entry) {
  if (partition != partition_) return {};
  const bool in_order = idempotent_ && !cluster_.checker.producers_expire &&
                        !cluster_.checker.was_recreated(partition.topic);
  for (const kafka::Record& record : entry.records) {
    const auto found = record.value ? sent_.find(record.value->view()) : sent_.end();
    if (found == sent_.end()) continue;
    auto& [value, sent] = *found;
    const int last = std::exchange(last_logged_[sent.incarnation], sent.number);
    if (in_order && sent.number <= last) {
      return breach("Once", "{} is in the log at offset {}, {}", value, record.offset,
                    sent.logged ? "for the second time" : "after a record that was sent later");
    }
    sent.logged = true;
    TRY(check(value, sent));
  }
  return {};
}

CheckResult WriterApp::check(std::string_view value, const Sent& sent) const {
  if (!sent.logged || !sent.denied) return {};
  return breach("Client", "{} is in the log, but its producer said that it never would be", value);
}

}  // namespace highwater::sim
