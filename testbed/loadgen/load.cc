#include "testbed/loadgen/load.h"

namespace highwater::loadgen {
namespace {

constexpr Duration kPatience = 1min;
constexpr Duration kLeastCatchUp = 5s;

// With acks=0 a record may still be on its way when the closing sentinel has passed.
constexpr Duration kQuietBeforeLost = 1s;

}  // namespace

Load::Load(client::Environment environment, BenchWorkload workload)
    : context_{environment, std::move(workload),
               [this](const client::Failure& cause) {
                 if (!outcome_) outcome_ = std::unexpected(cause);
               }},
      sentinel_producer_(environment,
                         {.connection = context_.workload.producer.connection, .linger = 0ms}),
      reader_(context_),
      awaited_(context_.workload.producers + 1),
      deadline_(environment.clock),
      timer_(environment.clock) {
  allow(kPatience, "the topic's first records to be written and read");
  for (int number = 0; number < context_.workload.producers; ++number) {
    writers_.emplace_back(context_, number).prepare([this] { start_when_ready(); });
  }
  pass_sentinel("opening", [this] { start_when_ready(); });
}

// A sentinel is a record with acks=all in each busy partition. Once those are read, the followers
// are fetching and the reader has had everything before them.
void Load::pass_sentinel(const std::string& name, Task passed) {
  reader_.await_sentinel(name, std::move(passed));
  const auto check = [this](const auto& answer) {
    if (!answer) context_.give_up(answer.error());
  };
  const auto key = std::make_shared<std::string>(name);
  for (int index = 0; index < context_.workload.busy_partitions(); ++index) {
    sentinel_producer_.send({.topic = context_.workload.topic,
                             .key = *key,
                             .value = "",
                             .partition = PartitionIndex(index)},
                            check, [check, key](const client::Answer<>& taken) { check(taken); });
  }
}

void Load::start_when_ready() {
  if (--awaited_ > 0) return;
  const BenchWorkload& workload = context_.workload;
  if (workload.reader == ReaderTiming::after) reader_.pause();
  const Instant now = context_.now();
  context_.measurements.from = now + workload.warmup;
  context_.measurements.to = context_.measurements.from + workload.duration;

  const Duration writing =
      context_.measurements.to - now + std::max(workload.duration, kLeastCatchUp);
  timer_.start(writing, [this] {
    for (LoadProducer& writer : writers_) writer.stop_catching_up();
  });
  allow(writing + std::min<Millis>(workload.producer.delivery_timeout, 1h) + kPatience,
        "the last records to be answered");
  awaited_ = writers_.size();
  for (LoadProducer& writer : writers_) writer.start(now, [this] { read_to_the_end(); });
}

void Load::read_to_the_end() {
  if (--awaited_ > 0) return;
  timer_.cancel();
  allow(kPatience + context_.workload.duration, "the records to be read back");
  reader_.resume();
  pass_sentinel("closing", [this] { conclude(); });
}

void Load::conclude() {
  const ReadBackCounts findings = context_.read_back.findings();
  const Duration quiet = context_.now() - reader_.last_read();
  if (findings.lost > 0 && quiet < kQuietBeforeLost) {
    return timer_.start(kQuietBeforeLost - quiet, [this] { conclude(); });
  }
  if (!outcome_) outcome_ = findings;
}

void Load::allow(Duration limit, std::string_view what) {
  deadline_.start(limit, [this, limit, what] {
    context_.give_up({ErrorCode::request_timed_out,
                      fmt::format("waited {} s in vain for {}", limit / 1s, what)});
  });
}

}  // namespace highwater::loadgen
