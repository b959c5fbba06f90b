#include "storage/cleaning.h"

#include <algorithm>
#include <map>

namespace highwater::storage {
namespace {

constexpr size_t kCleaningStepBytes = 256 << 10;
constexpr const char* kOutputName = "cleaned";

std::string output_file() { return kOutputName + std::string(kStagedSuffix); }

}  // namespace

Cleaning::Cleaning(World& world, Log& log, Plan plan, int64_t buffer_bytes, Callback<bool> done)
    : world_(world),
      log_(log),
      plan_(std::move(plan)),
      done_(std::move(done)),
      permit_(log.cleaning_permit_ = std::make_shared<char>()),
      filter_(std::make_shared<BatchFilter>(plan_.end - log.cleaned(), buffer_bytes,
                                            plan_.purge_below)),
      next_(std::max(log.cleaned(), log.segments_.front().base())) {
  if (next_ >= plan_.end) begin_rewriting();
  world_.clock.defer(resume([this] { proceed(); }));
}

Cleaning::~Cleaning() {
  if (!overtaken()) log_.cleaning_permit_.reset();
}

void Cleaning::cancel() {
  if (overtaken()) return;
  if (output_) std::ignore = log_.folder_.discard(output_file());  // Or the next one empties it.
  log_.cleaning_permit_.reset();
}

void Cleaning::proceed() {
  if (!log_.settings().cleanup.compacts) return give_up({"cleanup.policy has changed"});
  if (output_ && output_is_complete()) return sync_output();
  if (mapped_.valid() && !output_) {
    if (next_ >= plan_.end) return finish();
    auto file = log_.folder_.stage(kOutputName);
    if (!file) return give_up(file.error());
    output_.emplace(log_.segment_holding(next_), std::move(*file),
                    log_.settings().index_interval_bytes);
  }
  read();
}

void Cleaning::begin_rewriting() {
  mapped_ = next_;
  if (mapped_ < plan_.end) {
    world_.events.emit(EventKind::key_map_full, log_.name(),
                       "compacts only up to offset {} this time: log.cleaner.dedupe.buffer.size "
                       "holds no more keys",
                       mapped_);
    plan_.end = log_.segment_holding(mapped_ - 1).end().offset;
  }
  next_ = log_.segments_.front().base();
}

// Merging until half full keeps the number of segments in proportion to the bytes that are left.
bool Cleaning::output_is_complete() const {
  if (next_ >= plan_.end) return true;
  const Segment& source = log_.segment_holding(next_);
  if (source.base() != next_) return false;
  const TopicSettings& topic = log_.settings();
  const Segment& output = output_->segment();
  // Retention goes by a segment's newest record, so one that kept growing would never expire.
  if (topic.cleanup.deletes && topic.retention_time >= 0ms &&
      log_.segment_holding(output.base()).first_time() <
          source.latest_time() - std::min(topic.retention_time, Millis::max() / 2)) {
    return true;
  }
  return std::cmp_greater_equal(output.size(), topic.segment_bytes / 2) ||
         output.size() + source.size() > INT32_MAX;
}

void Cleaning::read() {
  const Span span = log_.whole_stretches(next_, kCleaningStepBytes);
  auto on_read = [this, span](const Result<Bytes>& bytes) {
    auto inputs = inputs_in(span, bytes);
    if (!inputs) return give_up(inputs.error());
    mapped_.valid() ? rewrite(std::move(*inputs)) : learn(std::move(*inputs));
  };
  world_.disk.read(span.range, resume(on_read));
}

Result<Cleaning::Inputs> Cleaning::inputs_in(const Span& span, const Result<Bytes>& bytes) {
  TRY(log_.check(span, bytes));  // A fresh CRC over rotten bytes would hide the damage for good.
  auto batches = kafka::split_batches(*bytes);
  TRY(batches);
  std::map<std::pair<ProducerId, Offset>, Offset> aborts;  // By producer and marker: the start.
  for (const auto& [producer, first, marker] : log_.aborted_between(span.base, span.end)) {
    aborts[{producer, marker}] = first;
  }

  Inputs inputs;
  for (kafka::Batch& batch : *batches) {
    const kafka::BatchHeader header = batch.header;
    if (header.end_offset() <= next_) continue;
    const auto next_abort = aborts.upper_bound({header.producer_id, header.base_offset});
    const bool aborted = header.transactional && next_abort != aborts.end() &&
                         next_abort->first.first == header.producer_id &&
                         next_abort->second <= header.base_offset;
    const bool remembered = plan_.producers.remembers(header) && log_.producer(header.producer_id);
    inputs.push_back({std::move(batch), aborted, remembered});
  }
  return inputs;
}

void Cleaning::learn(Inputs inputs) {
  world_.disk.compute(
      [filter = filter_, inputs = std::move(inputs)] { return filter->learn(inputs); },
      resume([this](const Result<>& learnt) {
        if (!learnt) return give_up(learnt.error());
        next_ = filter_->learnt_below();
        if (next_ >= plan_.end || filter_->full()) begin_rewriting();
        proceed();
      }));
}

void Cleaning::rewrite(Inputs inputs) {
  const Offset end = inputs.back().batch.header.end_offset();
  world_.disk.compute(
      [filter = filter_, inputs = std::move(inputs)] { return filter->filter(inputs); },
      resume([this, end](const Result<>& filtered) {
        if (!filtered) return give_up(filtered.error());
        const WallTime time = log_.segment_holding(next_).latest_time();
        for (const BatchFilter::Remains& remains : filter_->take_remains()) {
          const auto* batch = std::get_if<kafka::Batch>(&remains);
          batch ? output_->add(*batch, time) : output_->add(std::get<kafka::Filler>(remains));
        }
        if (const auto written = output_->flush(); !written) return give_up(written.error());
        next_ = end;
        proceed();
      }));
}

// The old index is gone for good before the new segment takes the name, or it would be believed.
void Cleaning::sync_output() {
  const Offset base = output_->segment().base();
  std::ranges::find(log_.segments_, base, &Segment::base)->saved_end = kNoOffset;
  auto ready = output_->finish();
  if (ready) {
    ready = log_.discard_if(
        [&](const std::string& name) { return name == file_name(base, kIndexSuffix); });
  }
  if (!ready) return give_up(ready.error());
  log_.folder_.sync_file(output_->segment().file, resume([this] {
                           log_.folder_.sync_entries(resume([this] { swap_in_output(); }));
                         }));
}

// The rename is the commit: a log that is loaded drops the segments that an earlier one covers.
// Whoever is still sending from the old files keeps them open, unchanged.
void Cleaning::swap_in_output() {
  const Offset base = output_->segment().base();
  if (const auto renamed = log_.folder_.rename(output_file(), file_name(base, kSegmentSuffix));
      !renamed) {
    return give_up(renamed.error());
  }
  std::vector<Segment>& segments = log_.segments_;
  const auto first = std::ranges::find(segments, base, &Segment::base);
  const auto last = std::ranges::find(segments, next_, &Segment::base);
  for (auto old = first; old != last; ++old) bytes_before_ += old->size();
  bytes_after_ += output_->segment().size();
  // It has no aborted transactions: their records were here or earlier, and are gone.
  *first = output_->segment();
  segments.erase(first + 1, last);
  output_.reset();

  log_.folder_.sync_entries(resume([this, base] {
    std::ignore = log_.discard_if([&](const std::string& name) {  // Or else at the next start.
      return base < offset_in(name) && offset_in(name) < next_;
    });
    log_.save_index(*std::ranges::find(log_.segments_, base, &Segment::base));
    proceed();
  }));
}

void Cleaning::finish() {
  log_.cleaning_.cleaned = mapped_;
  log_.first_purgeable_ = std::min(filter_->first_unpurged(), plan_.end);
  log_.cleaning_permit_.reset();
  log_.checkpoint();
  log_.request_sync(false);
  world_.events.emit(EventKind::compacted, log_.name(),
                     "compacted the offsets below {} from {} bytes to {}", plan_.end, bytes_before_,
                     bytes_after_);
  if (filter_->purged() > 0) {
    world_.events.emit(
        EventKind::tombstones_purged, log_.name(),
        "removed {} tombstones and markers below offset {}, which every replica has compacted past",
        filter_->purged(), plan_.purge_below);
  }
  log_.enforce_retention();  // It had to wait.

  const auto notify = log_.on_progress;
  std::exchange(done_, nullptr)(true);
  if (notify) notify();
}

void Cleaning::give_up(const Error& error) {
  world_.events.emit(EventKind::compaction_abandoned, log_.name(),
                     "stops compacting at offset {}: {}", next_, error.message);
  cancel();
  std::exchange(done_, nullptr)(false);
}

}  // namespace highwater::storage
