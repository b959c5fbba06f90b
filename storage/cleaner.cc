#include "storage/cleaner.h"

#include <algorithm>

#include "storage/cleaning.h"

namespace highwater::storage {
namespace {

constexpr Millis kLongestBackoff = 24h * 365;

// Producers choose their timestamps, so the difference from one may not fit.
bool has_waited(WallTime since, Millis wait, WallTime now) {
  return now - std::max(since, WallTime()) >= wait;
}

}  // namespace

Cleaner::Cleaner(World& world, const Logs& logs, const NodeSettings& settings)
    : world_(world), logs_(logs), settings_(settings), timer_(world.clock) {}

Cleaner::~Cleaner() = default;

void Cleaner::start() {
  if (settings_.cleaner_enable) look_after(settings_.cleaner_backoff);
}

void Cleaner::stop() {
  timer_.cancel();
  if (cleaning_) cleaning_->cancel();
  cleaning_.reset();
}

void Cleaner::look_after(Millis delay) {
  timer_.start(std::clamp(delay, 1ms, kLongestBackoff), [this] { look(); });
}

void Cleaner::look() {
  look_after(settings_.cleaner_backoff);
  if (cleaning_ && cleaning_->overtaken()) cleaning_.reset();
  auto entry = logs_.upper_bound(last_);
  for (size_t left = logs_.size(); left > 0; --left, ++entry) {
    if (entry == logs_.end()) entry = logs_.begin();
    Log& log = *entry->second;
    if (!log.configured_ || !log.settings().cleanup.compacts || log.busy() || log.damaged())
      continue;
    const auto now = log.clock_.for_ages();
    if (!now) continue;
    keep_time(log, *now);
    if (!cleaning_ && begin_if_due(log, *now)) last_ = entry->first;
  }
}

void Cleaner::keep_time(Log& log, WallTime now) {
  const Segment& active = log.segments_.back();
  if (active.size() > 0 &&
      has_waited(active.first_time(), log.settings().max_compaction_lag, now)) {
    log.roll();  // The active segment is never compacted.
    log.write_behind();
  }

  // The wait for delete.retention.ms runs for one offset at a time. It starts only when no replica
  // can serve the deleted records any more, so a consumer that saw one has that long to catch up.
  CleaningMarks& marks = log.cleaning_;
  const Offset everywhere = std::min(log.cleaned_everywhere(), marks.cleaned);
  if (log.first_purgeable_ >= marks.settled && everywhere > marks.settled) {
    marks.settled = everywhere;
    marks.since = log.clock_.for_stamps();
  }
}

bool Cleaner::begin_if_due(Log& log, WallTime now) {
  const TopicSettings& topic = log.settings();
  const CleaningMarks& marks = log.cleaning_;
  // A record that an abort, a truncation or a power cut could still undo must supersede nothing.
  const Offset limit =
      std::min(log.summary_.producers.stable_below(log.high_watermark()), log.marks_.synced);

  size_t count = 0;
  uint64_t bytes = 0;
  uint64_t dirty_bytes = 0;
  bool overdue = false;
  for (; count + 1 < log.segments_.size(); ++count) {
    const Segment& segment = log.segments_[count];
    if (segment.end().offset > limit || !log.segments_[count + 1].unsaved_summary.empty()) break;
    if (segment.end().offset > marks.cleaned) {
      if (topic.min_compaction_lag > 0ms &&
          !has_waited(segment.latest_time(), topic.min_compaction_lag, now))
        break;
      dirty_bytes += segment.size();
      overdue = overdue || has_waited(segment.first_time(), topic.max_compaction_lag, now);
    }
    bytes += segment.size();
  }
  if (count == 0) return false;

  const Offset end = log.segments_[count].base();
  const Offset purge_below = has_waited(marks.since, topic.delete_retention_time, now)
                                 ? std::min(marks.settled, end)
                                 : Offset(0);
  const bool dirty =
      dirty_bytes > 0 && static_cast<double>(dirty_bytes) >=
                             topic.min_cleanable_dirty_ratio * static_cast<double>(bytes);
  if (!dirty && !overdue && log.first_purgeable_ >= purge_below) return false;

  cleaning_ = std::make_unique<Cleaning>(world_, log, Cleaning::Plan{end, purge_below},
                                         settings_.cleaner_buffer_bytes, [this](bool succeeded) {
                                           cleaning_.reset();
                                           if (succeeded) look_after(0ms);
                                         });
  return true;
}

}  // namespace highwater::storage
