// Forgetting the oldest segments and idle producers.

#include <algorithm>
#include <variant>

#include "storage/log.h"

namespace highwater::storage {

void Log::advance_start(Offset offset) {
  if (busy() || damaged_) return;
  offset = std::min(offset, high_watermark_);
  if (offset <= start_) return;
  start_ = offset;
  checkpoint();
}

Origin Log::origin() const { return {origin_offset(), bytes_of(origin_.encode(origin_offset()))}; }

void Log::request_retention() {
  if (expired_segments().empty()) return;
  retention_wanted_ = true;
  wake();
}

// Why each of the first segments should go. Only the leader applies the topic's limits. A follower
// takes the leader's log start, so no replica deletes what the others still promise to keep.
std::vector<std::string_view> Log::expired_segments() const {
  std::vector<std::string_view> reasons;
  if (!configured_ || busy() || damaged_ || cleaning_permit_) return reasons;
  const bool decides = clock_.decides() && settings_.cleanup.deletes;
  const WallTime now = world_.clock.wall_time();
  uint64_t bytes_left = size_bytes();
  for (const Segment& segment : segments_) {
    // Above the high watermark a follower may still need it, or it may yet be truncated.
    if (segment.size() == 0 || segment.end().offset > std::min(high_watermark_, written_end()))
      break;
    bytes_left -= segment.size();
    if (segment.end().offset <= start_) {
      reasons.emplace_back("it is below the log's start");
    } else if (decides && settings_.retention_time >= 0ms &&
               now - segment.latest_time() > settings_.retention_time) {
      reasons.emplace_back("it is older than retention.ms");
    } else if (decides && settings_.retention_bytes >= 0 &&
               std::cmp_greater_equal(bytes_left, settings_.retention_bytes)) {
      reasons.emplace_back("the rest fills retention.bytes");
    } else {
      break;
    }
  }
  return reasons;
}

void Log::enforce_retention() {
  std::vector<std::string_view> reasons = expired_segments();
  if (reasons.size() == segments_.size()) {
    roll();
    write_behind();
  }
  if (reasons.empty()) return work();
  // Without room for a new summary, the segments before the last can still go.
  if (refusal_ && !segments_[reasons.size()].unsaved_summary.empty()) reasons.pop_back();
  if (reasons.empty()) return work();
  summary_before(reasons.size(), [this, count = reasons.size()](std::optional<Summary> summary) {
    // The role or the settings may have changed meanwhile.
    std::vector<std::string_view> still = expired_segments();
    if (summary && still.size() >= count && segments_[count].unsaved_summary.empty()) {
      still.resize(count);
      drop_segments(still, std::move(*summary));
    }
    work();
  });
}

void Log::drop_segments(const std::vector<std::string_view>& reasons, Summary summary) {
  for (size_t i = 0; i < reasons.size(); ++i) {
    world_.events.emit(EventKind::segment_deleted, name_,
                       "deleted the segment of offsets {} to {}: {}", segments_[i].base(),
                       segments_[i].end().offset - 1, reasons[i]);
  }
  segments_.erase(segments_.begin(), segments_.begin() + std::ssize(reasons));
  ++replacements_;
  const Offset base = segments_.front().base();
  origin_ = std::move(summary);
  summary_.epochs.trim(base);
  start_ = std::max(start_, base);

  // The files go only once the summary that stands for them is synced.
  files_.touch(file_name(base, kSummarySuffix));
  checkpoint();
  request_sync(false);
}

// Reads the summary at a segment's base, or makes it anew while the batches before it still exist.
// It gives none if that fails, or if the segments have changed meanwhile.
void Log::summary_before(size_t segment, Callback<std::optional<Summary>> done) {
  using Found = std::variant<Summary, Damage>;
  std::vector<Place> ends{{segments_.front().base(), 0}};
  for (const Segment& earlier : std::span(segments_).first(segment)) ends.push_back(earlier.end());
  auto job = [ends = std::move(ends), summary = origin_, epochs = summary_.epochs,
              now = clock_.for_stamps()](const Folder& folder) mutable -> Result<Found> {
    const Offset base = ends.back().offset;
    auto stored = read_summary(folder, base);
    TRY(stored);
    if (*stored) return std::move(**stored);
    for (size_t i = 1; i < ends.size(); ++i) {
      const Offset from = ends[i - 1].offset;
      const auto file = folder.open(file_name(from, kSegmentSuffix));
      TRY(file);
      if (!*file) return Damage{from, {"the segment's file is missing"}};
      for (BatchReader reader(**file, {from, 0}, ends[i].position, &epochs); !reader.done();) {
        const auto batch = reader.next();
        if (!batch) return Damage{reader.place().offset, batch.error()};
        summary.note(*batch, now);
      }
    }
    TRY(folder.write(file_name(base, kSummarySuffix), summary.encode(base)));
    return std::move(summary);
  };
  files_.look(std::move(job), [this, changes = shortenings_ + replacements_,
                               done = std::move(done)](Result<Found> found) mutable {
    if (!found || changes != shortenings_ + replacements_) return done(std::nullopt);
    if (auto* summary = std::get_if<Summary>(&*found)) return done(std::move(*summary));
    found_damage(std::get<Damage>(*found));
    done(std::nullopt);
  });
}

void Log::expire_producers(Millis idle_for) {
  const auto now = clock_.for_ages();
  if (!now) return;
  for (const ProducerId id : summary_.producers.expire(*now, idle_for)) {
    world_.events.emit(EventKind::producer_expired, name_,
                       "forgot producer {}, which wrote nothing for {} ms", id, idle_for.count());
  }
}

}  // namespace highwater::storage
