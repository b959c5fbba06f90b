#include "storage/cleaning.h"

#include <algorithm>

#include "proto/kafka/compression.h"

namespace highwater::storage {
namespace {

constexpr size_t kCleaningStepBytes = 128 << 10;
constexpr const char* kOutputName = "cleaned";

std::string output_file() { return kOutputName + std::string(kStagedSuffix); }

}  // namespace

Cleaning::Cleaning(World& world, Log& log, Plan plan, int64_t buffer_bytes, Callback<bool> done)
    : world_(world),
      log_(log),
      plan_(std::move(plan)),
      done_(std::move(done)),
      permit_(log.cleaning_permit_ = std::make_shared<char>()),
      filter_(plan_.end - log.cleaned(), buffer_bytes, plan_.purge_below),
      next_(std::max(log.cleaned(), log.segments_.front().base())),
      timer_(world.clock) {
  if (next_ >= plan_.end) begin_rewriting();
  timer_.start({}, resume([this] { proceed(); }));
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
  if (reader_) return step();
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
  reader_.reset();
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
  span_ = log_.whole_stretches(next_, kCleaningStepBytes);
  aborted_.clear();
  for (const auto& [producer, first, marker] : log_.aborted_between(span_.base, span_.end)) {
    aborted_.emplace(producer, OffsetRange{first, marker});
  }
  world_.disk.read(span_.range, resume([this](const Result<Bytes>& bytes) {
                     if (!bytes) return give_up(log_.suspect(span_.base, bytes.error()).error());
                     const auto& [file, position, length] = span_.range;
                     reader_.emplace(*file, Place{span_.base, position}, position + length,
                                     &log_.summary_.epochs, *bytes);
                     step();
                   }));
}

void Cleaning::step() {
  for (size_t spent = 0; reader_ && spent < kCleaningStepBytes;) {
    auto batch = reader_->next();
    // A fresh CRC over rotten bytes would hide the damage for good.
    if (!batch) return give_up(log_.suspect(span_.base, batch.error()).error());
    const Offset end = batch->header.end_offset();
    if (reader_->done()) reader_.reset();
    if (end <= next_) continue;
    const auto bytes = take(std::move(*batch));
    if (!bytes) return give_up(bytes.error());
    spent += *bytes;
    next_ = end;
    if (!mapped_.valid() && (next_ >= plan_.end || filter_.full())) begin_rewriting();
  }
  if (output_) {
    if (const auto written = output_->flush(); !written) return give_up(written.error());
  }
  timer_.start({}, resume([this] { proceed(); }));
}

Result<size_t> Cleaning::take(kafka::Batch batch) {
  BatchFilter::Input input{.batch = std::move(batch)};
  const kafka::BatchHeader& header = input.batch.header;
  const auto [first, last] = aborted_.equal_range(header.producer_id);
  const bool aborted =
      header.transactional && std::any_of(first, last, [&](const auto& entry) {
        return entry.second.base <= header.base_offset && header.base_offset < entry.second.end;
      });
  if (!aborted) {
    // Its size was bounded when it was produced.
    auto records = kafka::decompress(header.codec, input.batch.bytes.sub(kafka::BatchHeader::kSize),
                                     INT32_MAX);
    TRY(records);
    input.records = std::move(*records);
  }
  input.remembered = plan_.producers.remembers(header) && log_.producer(header.producer_id);
  TRY(mapped_.valid() ? rewrite(input) : filter_.learn(input));
  return header.size + input.records.size();
}

Result<> Cleaning::rewrite(const BatchFilter::Input& input) {
  const kafka::BatchHeader& header = input.batch.header;
  const auto kept = filter_.filter(input);
  TRY(kept);
  if (*kept) {
    output_->add(**kept, log_.segment_holding(header.base_offset).latest_time());
    return {};
  }
  auto filler = kafka::Filler::of(header).value_or(
      kafka::Filler{header.base_offset, header.end_offset(), header.leader_epoch});
  if (filler.end <= plan_.purge_below) filler.ends_transactions = true;
  output_->add(filler);
  return {};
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
  span_ = {};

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
  log_.first_purgeable_ = std::min(filter_.first_unpurged(), plan_.end);
  log_.cleaning_permit_.reset();
  log_.checkpoint();
  log_.request_sync(false);
  world_.events.emit(EventKind::compacted, log_.name(),
                     "compacted the offsets below {} from {} bytes to {}", plan_.end, bytes_before_,
                     bytes_after_);
  if (filter_.purged() > 0) {
    world_.events.emit(
        EventKind::tombstones_purged, log_.name(),
        "removed {} tombstones and markers below offset {}, which every replica has compacted past",
        filter_.purged(), plan_.purge_below);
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
