// Forgetting the oldest segments and idle producers.

#include <algorithm>

#include "storage/log.h"

namespace highwater::storage {

void Log::advance_start(Offset offset) {
  if (cutting_ || damaged_) return;
  offset = std::min(offset, high_watermark_);
  if (offset <= start_) return;
  start_ = offset;
  checkpoint();
}

Origin Log::origin() const {
  const Offset offset = segments_.front().base();
  return {offset, bytes_of(origin_.encode(offset))};
}

// A folder that is being synced makes whoever opens a file in it wait, and that would be the loop.
void Log::request_retention() {
  if (working_) {
    retention_wanted_ = true;
  } else {
    enforce_retention();
  }
}

void Log::enforce_retention() {
  if (!configured_ || cutting_ || damaged_ || cleaning_permit_) return;
  const WallTime now = world_.clock.wall_time();
  uint64_t bytes_left = size_bytes();
  std::vector<std::string_view> reasons;
  for (const Segment& segment : segments_) {
    // Above the high watermark a follower may still need it, or it may yet be truncated.
    if (segment.size() == 0 || segment.end().offset > high_watermark_) break;
    bytes_left -= segment.size();
    if (segment.end().offset <= start_) {
      reasons.emplace_back("it is below the log's start");
    } else if (settings_.cleanup.deletes && settings_.retention_time >= 0ms &&
               now - segment.latest_time() > settings_.retention_time) {
      reasons.emplace_back("it is older than retention.ms");
    } else if (settings_.cleanup.deletes && settings_.retention_bytes >= 0 &&
               std::cmp_greater_equal(bytes_left, settings_.retention_bytes)) {
      reasons.emplace_back("the rest fills retention.bytes");
    } else {
      break;
    }
  }
  if (reasons.size() == segments_.size() && !roll()) reasons.pop_back();
  if (reasons.empty()) return;
  auto summary = summary_before(reasons.size());
  if (!summary) return;

  for (size_t i = 0; i < reasons.size(); ++i) {
    world_.events.emit(EventKind::segment_deleted, name_,
                       "deleted the segment of offsets {} to {}: {}", segments_[i].base(),
                       segments_[i].end().offset - 1, reasons[i]);
  }
  segments_.erase(segments_.begin(), segments_.begin() + std::ssize(reasons));
  const Offset base = segments_.front().base();
  origin_ = std::move(*summary);
  summary_.epochs.trim(base);
  start_ = std::max(start_, base);

  // The files go only once the summary that stands for them is synced.
  folder_.touch(file_name(base, kSummarySuffix));
  request_sync(false);
}

// Reads the summary at a segment's base, or makes it anew while the batches before it still exist.
std::optional<Summary> Log::summary_before(size_t segment) {
  const Offset base = segments_[segment].base();
  if (auto stored = read_summary(base)) return stored;

  Summary summary = origin_;
  for (const Segment& earlier : std::span(segments_).first(segment)) {
    for (BatchReader reader = reader_at(earlier, {earlier.base(), 0}); !reader.done();) {
      const auto batch = reader.next();
      if (!batch) {
        found_damage(reader.place().offset, batch.error());
        return std::nullopt;
      }
      summary.note(*batch, world_.clock.wall_time());
    }
  }
  if (!folder_.write(file_name(base, kSummarySuffix), summary.encode(base))) return std::nullopt;
  return summary;
}

void Log::expire_producers(Millis idle_for) {
  for (const ProducerId id : summary_.producers.expire(world_.clock.wall_time(), idle_for)) {
    world_.events.emit(EventKind::producer_expired, name_,
                       "forgot producer {}, which wrote nothing for {} ms", id, idle_for.count());
  }
}

}  // namespace highwater::storage
