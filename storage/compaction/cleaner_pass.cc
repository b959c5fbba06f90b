#include "storage/compaction/cleaner_pass.h"

namespace highwater::storage {
namespace {

constexpr size_t kCleaningStepBytes = 256 << 10;
constexpr const char* kOutputName = "cleaned";

// The rename is the commit, because recovery drops the segments that an earlier one covers. Whoever
// is still sending from the old files keeps them open, unchanged. Memory must follow the rename
// even if the pass is dropped or a truncation begins meanwhile, so a truncation waits for it.
void swap_in(LocalLog& log, const LogSegment& compacted, Disk::Done done) {
  log.swapping = true;
  ++log.replacements;
  auto follow = [&log, compacted = compacted,
                 done = std::move(done)](const Result<>& renamed) mutable {
    log.swapping = false;
    ++log.replacements;
    if (renamed && !log.truncator.restarting()) {
      const auto first = std::ranges::find(log.segments, compacted.base(), &LogSegment::base);
      const auto last = std::ranges::find(log.segments, compacted.end().offset, &LogSegment::base);
      // It has no aborted transactions: their records were here or earlier, and are gone.
      *first = std::move(compacted);
      log.segments.erase(first + 1, last);
    }
    log.scheduler.wake();
    done(renamed);
  };
  log.files.rename(staged_name(kOutputName), compacted.name(), std::move(follow));
}

}  // namespace

CleanerPass::CleanerPass(LocalLog& log, Offset end, Offset purge_below, int64_t buffer_bytes,
                         Callback<bool> done)
    : log_(log),
      end_(end),
      purge_below_(purge_below),
      done_(std::move(done)),
      permit_(log.cleaner_permit = std::make_shared<char>()),
      filter_(std::make_shared<BatchFilter>(end - log.cleaner.cleaned, buffer_bytes, purge_below)),
      next_(std::max(log.cleaner.cleaned, log.segments.origin())) {
  if (next_ >= end) begin_rewriting();
  auto loaded = resume([this](std::optional<LogState> state) {
    if (!state) return give_up({"the producers' state cannot be read"});
    producers_ = std::move(state->producers);
    proceed();
  });
  log.retention.load_state_at(log.segments.index_of(end), std::move(loaded));
}

CleanerPass::~CleanerPass() {
  if (!overtaken()) log_.cleaner_permit.reset();
}

void CleanerPass::cancel() {
  if (overtaken()) return;
  // If that fails, the next compaction empties it.
  log_.files.discard_if([](const std::string& name) { return name == staged_name(kOutputName); });
  log_.cleaner_permit.reset();
}

void CleanerPass::proceed() {
  if (!log_.settings.cleanup.compacts) return give_up({"cleanup.policy has changed"});
  if (output_ && output_is_complete()) return sync_output();
  if (mapped_.valid() && !output_) return next_ >= end_ ? finish() : open_output();
  read();
}

void CleanerPass::open_output() {
  auto opened = resume([this](FileResult file) {
    if (!file) return give_up(file.error());
    output_.emplace(log_.segments.holding(next_), *file, log_.settings.index_interval_bytes);
    read();
  });
  log_.files.change([](const Folder& folder) { return folder.stage(kOutputName); }, opened);
}

void CleanerPass::begin_rewriting() {
  mapped_ = next_;
  if (mapped_ < end_) {
    log_.emit(EventKind::key_map_full,
              "compacts only up to offset {} this time: log.cleaner.dedupe.buffer.size "
              "holds no more keys",
              mapped_);
    end_ = log_.segments.holding(mapped_ - 1).end().offset;
  }
  next_ = log_.segments.origin();
}

// Merging until half full keeps the number of segments in proportion to the bytes that are left.
bool CleanerPass::output_is_complete() const {
  if (next_ >= end_) return true;
  const LogSegment& source = log_.segments.holding(next_);
  if (source.base() != next_) return false;
  const TopicSettings& topic = log_.settings;
  const LogSegment& output = output_->segment();
  // Retention goes by a segment's newest record, so one that kept growing would never expire.
  if (topic.cleanup.deletes && topic.retention_time >= 0ms &&
      log_.segments.holding(output.base()).first_time() <
          source.latest_time() - std::min(topic.retention_time, Millis::max() / 2)) {
    return true;
  }
  return std::cmp_greater_equal(output.size(), topic.segment_size() / 2) ||
         output.size() + source.size() > INT32_MAX;
}

// A read checks what it gives. A fresh CRC over rotten bytes would hide the damage for good.
void CleanerPass::read() {
  auto done = resume([this](const Result<Records>& records) {
    auto inputs = inputs_in(records);
    if (!inputs) return give_up(inputs.error());
    mapped_.valid() ? rewrite(std::move(*inputs)) : map_keys(std::move(*inputs));
  });
  log_.reader.read({next_, end_, kCleaningStepBytes}, std::move(done));
}

Result<CleanerPass::Inputs> CleanerPass::inputs_in(const Result<Records>& records) {
  TRY(records);
  auto batches = kafka::split_batches(records->bytes);
  TRY(batches);
  std::map<std::pair<ProducerId, Offset>, Offset> aborts;  // By producer and marker: the start.
  const auto overlapping = log_.segments.aborted_between(records->base, records->end);
  for (const auto& [producer, first, marker] : overlapping) aborts[{producer, marker}] = first;

  Inputs inputs;
  for (kafka::Batch& batch : *batches) {
    const kafka::BatchHeader header = batch.header;
    if (header.end_offset() <= next_) continue;
    const auto next_abort = aborts.upper_bound({header.producer_id, header.base_offset});
    const bool aborted = header.transactional && next_abort != aborts.end() &&
                         next_abort->first.first == header.producer_id &&
                         next_abort->second <= header.base_offset;
    const bool remembered =
        producers_.remembers(header) && log_.state.producers.view(header.producer_id);
    inputs.push_back({std::move(batch), aborted, remembered});
  }
  return inputs;
}

void CleanerPass::map_keys(Inputs inputs) {
  auto job = [filter = filter_, inputs = std::move(inputs)] { return filter->map_keys(inputs); };
  auto done = resume([this](const Result<>& mapped) {
    if (!mapped) return give_up(mapped.error());
    next_ = filter_->mapped_below();
    if (next_ >= end_ || filter_->full()) begin_rewriting();
    proceed();
  });
  log_.world.disk.offload(Work::bulk, std::move(job), std::move(done));
}

void CleanerPass::rewrite(Inputs inputs) {
  const Offset end = inputs.back().batch.header.end_offset();
  log_.world.disk.offload(
      Work::bulk, [filter = filter_, inputs = std::move(inputs)] { return filter->filter(inputs); },
      resume([this, end](const Result<std::vector<BatchFilter::Filtered>>& filtered) {
        if (!filtered) return give_up(filtered.error());
        const WallTime time = log_.segments.holding(next_).latest_time();
        for (const BatchFilter::Filtered& kept : *filtered) {
          const auto* batch = std::get_if<kafka::Batch>(&kept);
          batch ? output_->add(*batch, time) : output_->add(std::get<kafka::Filler>(kept));
        }
        if (const auto written = output_->flush(); !written) return give_up(written.error());
        next_ = end;
        proceed();
      }));
}

// The old index is gone for good before the new segment takes the name, or it would be believed.
void CleanerPass::sync_output() {
  const Offset base = output_->segment().base();
  log_.segments.holding(base).saved_index_end = kNoOffset;
  if (const auto written = output_->finish(); !written) return give_up(written.error());
  auto is_index = [index = file_name(base, kIndexSuffix)](const auto& name) {
    return name == index;
  };
  auto swap = resume([this] { swap_in_output(); });
  auto sync_file = resume([this, swap](const Result<>& discarded) {
    if (!discarded) return give_up(discarded.error());
    log_.files.sync_file(output_->file(), resume([this, swap] { log_.files.sync_entries(swap); }));
  });
  log_.files.discard_if(is_index, sync_file);
}

void CleanerPass::swap_in_output() {
  const Offset base = output_->segment().base();
  for (size_t old = log_.segments.index_of(base); log_.segments[old].base() < next_; ++old) {
    bytes_before_ += log_.segments[old].size();
  }
  bytes_after_ += output_->segment().size();
  auto tidy_up = resume([this, base] {
    // If that fails, they go at the next start.
    log_.files.discard_if([base, end = next_](const std::string& name) {
      return base < offset_in(name) && offset_in(name) < end;
    });
    log_.writer.save_index(log_.segments.holding(base));
    proceed();
  });
  auto swapped = resume([this, tidy_up](const Result<>& renamed) {
    if (!renamed) return give_up(renamed.error());
    output_.reset();
    log_.files.sync_entries(tidy_up);
  });
  swap_in(log_, output_->segment(), std::move(swapped));
}

void CleanerPass::finish() {
  log_.cleaner.cleaned = mapped_;
  log_.first_purgeable = std::min(filter_->first_unpurged(), end_);
  log_.cleaner_permit.reset();
  log_.flusher.request_checkpoint();
  log_.flusher.request_sync();
  log_.emit(EventKind::compacted, "compacted the offsets below {} from {} bytes to {}", end_,
            bytes_before_, bytes_after_);
  if (filter_->purged() > 0) {
    log_.emit(EventKind::tombstones_purged,
              "removed {} of the tombstones and markers below offset {}, which every replica has "
              "compacted past",
              filter_->purged(), purge_below_);
  }
  log_.retention.request();  // It had to wait for the pass.

  const auto notify = log_.on_progress;
  std::exchange(done_, nullptr)(true);
  if (notify) notify();
}

void CleanerPass::give_up(const Error& error) {
  log_.emit(EventKind::compaction_abandoned, "stops compacting at offset {}: {}", next_,
            error.message);
  cancel();
  std::exchange(done_, nullptr)(false);
}

}  // namespace highwater::storage
