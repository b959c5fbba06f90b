#include "testbed/loadgen/load_producer.h"

#include "client/core/producer/pending_batch.h"

namespace highwater::loadgen {
namespace {

using client::Answer;
using client::Remedy;

constexpr Duration kOfferAgainAfter = 10ms;
constexpr int64_t kUnsentSamples = 1000;

client::ProducerSettings settings_of_writer(const BenchWorkload& workload, int number) {
  client::ProducerSettings settings = workload.producer;
  if (workload.transaction_records > 0) settings.transactional_id += fmt::format("-{}", number);
  return settings;
}

client::OutgoingRecord record_of(const BenchWorkload& workload, std::string_view value) {
  return {.topic = workload.topic,
          .key = workload.keyed ? std::optional(Payload::identity_in(value)) : std::nullopt,
          .value = value};
}

int64_t records_in_a_batch(LoadContext& context) {
  const auto record = record_of(context.workload, context.payload.write({}));
  const client::ProducerSettings& settings = context.workload.producer;
  client::PendingBatch batch(
      std::max<size_t>(std::min(settings.batch_size, settings.max_request_size),
                       kafka::BatchHeader::kSize),
      0, {});
  client::Reply<client::Receipt> none;
  while (batch.fits(client::PendingBatch::most_bytes(record))) batch.append(record, {}, none);
  return std::max(batch.record_count(), 1);
}

}  // namespace

LoadProducer::LoadProducer(LoadContext& context, int number)
    : context_(context),
      number_(number),
      producer_(context.environment, settings_of_writer(context.workload, number)),
      window_(records_in_a_batch(context) * context.workload.producer.max_in_flight),
      writing_(context.environment.clock, [this] { write(); }),
      alarm_(context.environment.clock) {}

void LoadProducer::prepare(Task ready) {
  producer_.partition_count(context_.workload.topic, [this, ready = std::move(ready)](
                                                         const Answer<int32_t>& found) mutable {
    if (!found) return context_.give_up(found.error());
    if (context_.workload.transaction_records == 0) return ready();
    producer_.init_transactions([this, ready = std::move(ready)](const Answer<>& done) mutable {
      done ? ready() : context_.give_up(done.error());
    });
  });
}

void LoadProducer::start(Instant now, Task done) {
  done_ = std::move(done);
  if (const auto rate = context_.workload.rate) {
    schedule_ = Schedule{now, *rate, context_.workload.producers, number_};
    last_scheduled_ = schedule_->count_before(context_.measurements.to);
  }
  writing_.request();
}

// They have waited at least until now. Leaving them out would flatter a cluster that is too slow.
void LoadProducer::stop_catching_up() {
  if (!schedule_) return;
  context_.measurements.unsent += last_scheduled_ - offered_;
  const int64_t first = std::max(offered_, schedule_->count_before(context_.measurements.from));
  const int64_t step = (last_scheduled_ - first) / kUnsentSamples + 1;
  for (int64_t serial = first; serial < last_scheduled_; serial += step) {
    const int64_t count = std::min(step, last_scheduled_ - serial);
    const Duration waited = context_.now() - schedule_->due(serial + count - 1);
    context_.measurements.acknowledgement.add(waited, count);
    if (context_.workload.reader == ReaderTiming::during) {
      context_.measurements.end_to_end.add(waited, count);
    }
  }
  last_scheduled_ = offered_;
  writing_.request();
}

std::optional<Instant> LoadProducer::next_due(Instant now) const {
  if (!schedule_) return now < context_.measurements.to ? std::optional(now) : std::nullopt;
  return offered_ < last_scheduled_ ? std::optional(schedule_->due(offered_)) : std::nullopt;
}

bool LoadProducer::has_room() const {
  const int64_t limit = context_.workload.transaction_records;
  return offered_ - answered_ < window_ && (limit == 0 || std::ssize(transaction_) < limit);
}

void LoadProducer::write() {
  answered_at_.reset();
  if (ending_transaction_ || !done_) return;
  const Instant now = context_.now();
  const WallTime timestamp = context_.environment.clock.wall_time();
  if (settled_ == offered_) silent_since_ = now;

  std::optional<Instant> due;
  while ((due = next_due(now)) && has_room()) {
    if (*due <= now && offer(*due, timestamp)) continue;
    return alarm_.start(*due > now ? *due - now : kOfferAgainAfter, [this] { write(); });
  }
  if (!transaction_.empty()) {
    if (!due || std::ssize(transaction_) == context_.workload.transaction_records) commit();
  } else if (!due && settled_ == offered_) {
    std::exchange(done_, nullptr)();
  }
}

bool LoadProducer::offer(Instant due, WallTime timestamp) {
  const bool transactional = context_.workload.transaction_records > 0;
  if (transactional && !std::exchange(in_transaction_, true)) {
    if (const auto begun = producer_.begin_transaction(); !begun) {
      context_.give_up(begun.error());
      return false;
    }
  }
  auto record = record_of(context_.workload, context_.payload.write({number_, offered_, due}));
  record.partition = PartitionIndex(number_ % context_.workload.partitions);
  record.timestamp = timestamp;
  client::Reply<client::Receipt> reply = [this, due](const Answer<client::Receipt>& receipt) {
    on_answer(due, receipt);
  };
  const std::optional<Answer<>> taken = producer_.offer(record, reply);
  if (!taken) return false;
  if (!*taken) {
    const client::Failure& cause = taken->error();
    cause.remedy == Remedy::abort_transaction ? abort(cause) : context_.give_up(cause);
    return false;
  }
  ++offered_;
  if (transactional) transaction_.push_back(due);
  return true;
}

void LoadProducer::on_answer(Instant due, const Answer<client::Receipt>& receipt) {
  ++answered_;
  writing_.request();
  if (in_transaction_) return;
  // A batch's answers come together, and reading the clock for each would cost more than the rest.
  if (!answered_at_) answered_at_ = context_.now();
  settle(due, *answered_at_, receipt ? nullptr : &receipt.error());
}

// Answers come in the order of the records.
void LoadProducer::settle(Instant due, Instant now, const client::Failure* failure) {
  const int64_t serial = settled_++;
  Measurements& measurements = context_.measurements;
  if (failure) {
    if (measurements.failed++ == 0) measurements.first_failure = failure->message;
    measurements.on_silence(silent_since_, now);
    context_.read_back.on_failed(number_);
    // Sending the same again would only fail the same way.
    if (failure->remedy == Remedy::none) context_.give_up(*failure);
    return;
  }
  measurements.on_silence(std::exchange(silent_since_, now), now);
  measurements.on_acknowledged(due, now);
  context_.read_back.on_acknowledged(number_, serial);
}

void LoadProducer::commit() {
  ending_transaction_ = true;
  producer_.commit_transaction([this](const Answer<>& committed) {
    if (committed) return end_transaction(nullptr);
    const client::Failure& cause = committed.error();
    if (cause.retriable()) return commit();
    cause.remedy == Remedy::abort_transaction ? abort(cause) : context_.give_up(cause);
  });
}

void LoadProducer::abort(const client::Failure& cause) {
  ending_transaction_ = true;
  producer_.abort_transaction([this, cause](const Answer<>& aborted) {
    if (aborted) return end_transaction(&cause);
    aborted.error().retriable() ? abort(cause) : context_.give_up(aborted.error());
  });
}

void LoadProducer::end_transaction(const client::Failure* failure) {
  const Instant now = context_.now();
  for (const Instant due : std::exchange(transaction_, {})) settle(due, now, failure);
  in_transaction_ = ending_transaction_ = false;
  writing_.request();
}

}  // namespace highwater::loadgen
