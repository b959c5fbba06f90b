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
      plan_(plan),
      done_(std::move(done)),
      permit_(log.cleaning_permit_ = std::make_shared<char>()),
      filter_(std::make_shared<BatchFilter>(plan_.end - log.cleaned(), buffer_bytes,
                                            plan_.purge_below)),
      next_(std::max(log.cleaned(), log.segments_.front().base())) {
  const Offset end = plan_.end;
  if (next_ >= end) begin_rewriting();
  log_.summary_before(log_.index_of(end), resume([this](std::optional<Summary> summary) {
                        if (!summary) return give_up({"the producers' state cannot be read"});
                        producers_ = std::move(summary->producers);
                        proceed();
                      }));
}

Cleaning::~Cleaning() {
  if (!overtaken()) log_.cleaning_permit_.reset();
}

void Cleaning::cancel() {
  if (overtaken()) return;
  // If that fails, the next compaction empties it.
  log_.files_.discard_if([](const std::string& name) { return name == output_file(); });
  log_.cleaning_permit_.reset();
}

void Cleaning::proceed() {
  if (!log_.settings().cleanup.compacts) return give_up({"cleanup.policy has changed"});
  if (output_ && output_is_complete()) return sync_output();
  if (mapped_.valid() && !output_) {
    return next_ >= plan_.end ? finish() : open_output();
  }
  read();
}

void Cleaning::open_output() {
  log_.files_.change([](const Folder& folder) { return folder.stage(kOutputName); },
                     resume([this](Result<std::shared_ptr<File>> file) {
                       if (!file) return give_up(file.error());
                       output_.emplace(log_.segment_holding(next_), std::move(*file),
                                       log_.settings().index_interval_bytes);
                       read();
                     }));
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

// A read checks what it gives. A fresh CRC over rotten bytes would hide the damage for good.
void Cleaning::read() {
  log_.read({next_, plan_.end, kCleaningStepBytes}, resume([this](const Result<Records>& records) {
              auto inputs = inputs_in(records);
              if (!inputs) return give_up(inputs.error());
              mapped_.valid() ? rewrite(std::move(*inputs)) : learn(std::move(*inputs));
            }));
}

Result<Cleaning::Inputs> Cleaning::inputs_in(const Result<Records>& records) {
  TRY(records);
  const Records& span = *records;
  auto batches = kafka::split_batches(span.bytes);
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
    const bool remembered = producers_.remembers(header) && log_.producer(header.producer_id);
    inputs.push_back({std::move(batch), aborted, remembered});
  }
  return inputs;
}

void Cleaning::learn(Inputs inputs) {
  world_.disk.offload(
      Work::bulk, [filter = filter_, inputs = std::move(inputs)] { return filter->learn(inputs); },
      resume([this](const Result<>& learnt) {
        if (!learnt) return give_up(learnt.error());
        next_ = filter_->learnt_below();
        if (next_ >= plan_.end || filter_->full()) begin_rewriting();
        proceed();
      }));
}

void Cleaning::rewrite(Inputs inputs) {
  const Offset end = inputs.back().batch.header.end_offset();
  world_.disk.offload(
      Work::bulk, [filter = filter_, inputs = std::move(inputs)] { return filter->filter(inputs); },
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
  if (const auto written = output_->finish(); !written) return give_up(written.error());
  log_.files_.discard_if(
      [index = file_name(base, kIndexSuffix)](const std::string& name) { return name == index; },
      resume([this](const Result<>& discarded) {
        if (!discarded) return give_up(discarded.error());
        log_.files_.sync_file(output_->file(), resume([this] {
                                log_.files_.sync_entries(resume([this] { swap_in_output(); }));
                              }));
      }));
}

void Cleaning::swap_in_output() {
  const Offset base = output_->segment().base();
  for (size_t old = log_.index_of(base); log_.segments_[old].base() < next_; ++old) {
    bytes_before_ += log_.segments_[old].size();
  }
  bytes_after_ += output_->segment().size();
  auto tidy_up = resume([this, base] {
    // If that fails, they go at the next start.
    log_.files_.discard_if([base, end = next_](const std::string& name) {
      return base < offset_in(name) && offset_in(name) < end;
    });
    log_.save_index(log_.segments_[log_.index_of(base)]);
    proceed();
  });
  log_.swap_in(output_->segment(), output_file(), resume([this, tidy_up](const Result<>& swapped) {
                 if (!swapped) return give_up(swapped.error());
                 output_.reset();
                 log_.files_.sync_entries(tidy_up);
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
  log_.request_retention();  // It had to wait.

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
