// Loading, truncating and finding damage are one job in memory: going back to a prefix of the log.
// They differ in what becomes of the rest.

#include <algorithm>
#include <ranges>

#include "storage/log.h"

namespace highwater::storage {
namespace {

constexpr Offset kHighestOffset{INT64_MAX / 2};

}  // namespace

Result<> Log::load(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const Offset base = offset_in(name);
    if (base < marks_.origin || !name.ends_with(kSegmentSuffix)) continue;
    auto file = folder_.open(name);
    TRY(file);
    if (base == marks_.origin) segments_.clear();
    // An index that reaches past the synced point may describe bytes that never got to the disk.
    segments_.emplace_back(base, std::move(*file))
        .load_index(folder_.read(file_name(base, kIndexSuffix)), marks_.synced);
  }
  folder_.delete_trash(names);

  // Each sync of records covers this file too, so a batch that it contradicts was never synced.
  WordReader reader(folder_.read(kEpochsFile));
  const EpochHistory recorded = EpochHistory::read(reader);
  const EpochHistory* known = reader.finished() ? &recorded : nullptr;
  if (auto stored = read_summary(marks_.origin)) {
    origin_ = std::move(*stored);
  } else if (known != nullptr) {
    origin_.epochs = recorded;
    origin_.epochs.cut(marks_.origin);
  }

  const size_t files_found = segments_.size();
  // No prefix ends below the origin, so the search for one would never end.
  const Offset limit = marks_.damaged.valid() ? marks_.damaged : kHighestOffset;
  const auto fault = rebuild(std::max(limit, marks_.origin), known, true);
  if (!world_.safeguards.producer_state_rebuild) summary_.producers = {};
  if (known != nullptr && recorded == summary_.epochs) recorded_epoch_ = last_epoch();
  epochs_file_lost_ = known == nullptr && size_bytes() > 0;

  damaged_ = marks_.damaged.valid() || end() < marks_.synced;
  if (damaged_) {
    const char* otherwise = marks_.damaged.valid() ? "it was found earlier" : "the rest is missing";
    world_.events.emit(EventKind::damage_found, name_, "the log is damaged at offset {}: {}", end(),
                       fault ? fault->message : otherwise);
  } else if (fault) {
    cutting_ = true;
    world_.events.emit(EventKind::torn_tail_cut, name_,
                       "cut the log at offset {}, which was never synced: {}", end(),
                       fault->message);
  } else if (segments_.size() < files_found) {
    cutting_ = true;
    world_.events.emit(EventKind::replaced_segments_dropped, name_,
                       "drops {} segments that an interrupted compaction had already replaced",
                       files_found - segments_.size());
  }
  return {};
}

// What a killed process wrote may still be only in the page cache, and it may have died in the
// middle of a cut. So even a log that looks whole is swept and synced before anyone relies on it.
void Log::finish_recovery(bool stopped_cleanly) {
  if (stopped_cleanly && !cutting_) {
    save_closed_indexes();
    return checkpoint();
  }
  folder_.touch(kEpochsFile);
  folder_.touch(file_name(segments_.back().base(), kSummarySuffix));
  cutting_ = !damaged_;
  checkpoint();
  request_sync(true);
}

void Log::truncate(Offset offset) {
  CHECK(!cutting_);
  offset = std::clamp(offset, Offset(0), end());
  begun_epoch_ = kNoEpoch;
  if (offset == end() && !damaged_) return;

  std::optional<ProducerStates> unchanged;
  if (!world_.safeguards.producer_state_rebuild) unchanged = summary_.producers;
  if (offset < segments_.front().base()) {
    Summary summary = origin_;
    summary.epochs.cut(offset);
    summary.producers.forget_from(offset);
    restart(offset, std::move(summary));
  } else if (const auto fault = rebuild(offset, &summary_.epochs, false); fault && !damaged_) {
    // Cutting it quietly would drop records that the controller believes this replica to hold.
    declare_damage(*fault);
  } else {
    damaged_ = false;
    cutting_ = true;
    wake();
  }
  if (unchanged) summary_.producers = std::move(*unchanged);
}

Result<> Log::restart_at(const Origin& origin) {
  CHECK(!cutting_);
  auto summary = Summary::decode(words_of(origin.summary), origin.offset);
  if (!summary || origin.offset > kHighestOffset) {
    return fail("the summary of {} at offset {} is malformed, or not of format {}",
                name_.to_string(), origin.offset, kFormatVersion);
  }
  restart(origin.offset, std::move(*summary));
  return {};
}

void Log::restart(Offset offset, Summary summary) {
  segments_ = {Segment(offset)};
  origin_ = summary_ = std::move(summary);
  start_ = high_watermark_ = offset;
  cleaning_ = {};
  cleaned_everywhere_ = Offset(0);
  waypoints_.clear();
  uncounted_.clear();
  fit_to_end();
  damaged_ = false;
  cutting_ = restarting_ = true;
  wake();
}

void Log::found_damage(Offset offset, const Error& error) {
  declare_damage(rebuild(offset, &summary_.epochs, false).value_or(error));
}

void Log::declare_damage(const Error& error) {
  damaged_ = true;
  world_.events.emit(EventKind::damage_found, name_, "the log is damaged at offset {}: {}", end(),
                     error.message);
  checkpoint();
  damage_timer_.start({}, [notify = on_damage_] { notify(); });
}

// Makes the log in memory its longest intact prefix that ends at or below the limit. Returns what
// is wrong with the next batch, if that is what ended it.
std::optional<Error> Log::rebuild(Offset limit, const EpochHistory* known, bool loading) {
  std::optional<Error> fault;
  while (true) {
    Snapshot state = newest_snapshot(limit, loading);
    if (auto found = replay(state, limit, known)) fault = std::move(found);
    if (state.offset <= end() && end() <= limit) {
      summary_ = std::move(state.summary);
      fit_to_end();
      return fault;
    }
    limit = std::min(limit, end());  // The snapshot knows batches that are not in the prefix.
  }
}

// Reads whatever the indexes or the snapshot do not cover, and drops the segments after the place
// where it has to stop. It lowers the limit if it comes to doubt a batch that it has passed.
std::optional<Error> Log::replay(Snapshot& state, Offset& limit, const EpochHistory* known) {
  const WallTime now = world_.clock.wall_time();
  Offset previous_base;
  for (auto segment = segments_.begin();; ++segment) {
    const auto stop = [&](std::optional<Error> fault = std::nullopt) {
      segments_.erase(segment + 1, segments_.end());
      return fault;
    };
    segment->rewind(segment->size() > segment->file_size() ? segment->base() : state.offset);
    segment->aborted.cut(state.offset);
    if (segment->file) {
      for (BatchReader reader(*segment->file, segment->end(), segment->file_size(), known);
           !reader.done();) {
        if (reader.place().offset >= limit) return stop();
        const auto batch = reader.next();
        if (!batch) return stop(batch.error());
        const kafka::BatchHeader& header = batch->header;
        if (header.end_offset() > limit) return stop();
        if (header.end_offset() > state.offset) {
          const EpochHistory& epochs = state.summary.epochs;
          if (header.leader_epoch < epochs.last()) {
            // If the previous batch was alone in its epoch, that may be the rotten one.
            if (previous_base.valid() && epochs.at(previous_base - 1) != epochs.last()) {
              limit = previous_base;
            }
            return stop(Error{"the leader epoch goes back"});
          }
          if (const auto aborted = state.summary.note(*batch, now)) segment->aborted.add(*aborted);
          previous_base = header.base_offset;
        }
        segment->add(header, now, settings_.index_interval_bytes);
      }
    }

    const Offset reached = segment->end().offset;
    // A compaction merged these into this one, and did not live to delete them.
    while (segment + 1 != segments_.end() && segment[1].base() < reached)
      segments_.erase(segment + 1);
    if (segment + 1 == segments_.end()) {
      if (reached >= limit || limit == kHighestOffset) return std::nullopt;
      return Error{"the rest is missing"};
    }
    if (segment[1].base() != reached) {
      if (reached >= limit) return stop();
      return stop(Error{fmt::format("the next segment begins at offset {}", segment[1].base())});
    }
    // It only spares the next start this work, so a full disk may refuse it.
    if (reached > state.offset && !read_summary(reached)) {
      std::ignore =
          folder_.write(file_name(reached, kSummarySuffix), state.summary.encode(reached));
    }
  }
}

Log::Snapshot Log::newest_snapshot(Offset limit, bool loading) const {
  if (loading) {
    limit = std::min(limit, marks_.synced);  // The batches above it have to be checked anyway.
    // What an index does not cover may hold aborts, and only a replay can tell where those began.
    for (const Segment& segment : segments_) {
      if (segment.size() < segment.file_size()) limit = std::min(limit, segment.end().offset);
    }
  } else if (summary_.producers.all_below(limit)) {
    Snapshot present{limit, summary_};
    present.summary.epochs.cut(limit);
    return present;
  }

  Snapshot best{segments_.front().base(), origin_};
  for (const Snapshot& waypoint : waypoints_) {
    if (waypoint.offset > best.offset && waypoint.offset <= limit) best = waypoint;
  }
  const auto names = folder_.list().value_or(std::vector<std::string>());
  for (const std::string& name : std::views::reverse(names)) {
    const Offset offset = name.ends_with(kSummarySuffix) ? offset_in(name) : kNoOffset;
    if (offset <= best.offset || offset > limit) continue;
    if (auto summary = read_summary(offset)) return {offset, std::move(*summary)};
  }
  return best;
}

std::optional<Summary> Log::read_summary(Offset offset) const {
  return Summary::decode(folder_.read(file_name(offset, kSummarySuffix)), offset);
}

// Brings everything that speaks of offsets within a log that has just become shorter.
void Log::fit_to_end() {
  start_ = std::min(start_, end());
  high_watermark_ = std::min(high_watermark_, end());
  sync_asked_at_ = std::min(sync_asked_at_, end());
  summary_.producers.on_committed(high_watermark_);
  segments_.back().aborted.cut(end());
  for (Offset* mark :
       {&cleaning_.cleaned, &cleaning_.settled, &cleaned_everywhere_, &first_purgeable_}) {
    *mark = std::min(*mark, end());
  }
  cleaning_permit_.reset();
  begun_epoch_ = recorded_epoch_ = kNoEpoch;
  std::erase_if(waypoints_, [&](const Snapshot& waypoint) { return waypoint.offset > end(); });
  std::erase_if(uncounted_, [&](OffsetRange append) { return append.base >= end(); });
  for (OffsetRange& append : uncounted_) append.end = std::min(append.end, end());
}

}  // namespace highwater::storage
