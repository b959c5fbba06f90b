#include "storage/log_truncator.h"

#include "storage/local_log.h"

namespace highwater::storage {
namespace {

constexpr uint64_t kCopyChunkBytes = 1 << 20;

// Copies a range of the file's bytes to a staged file of the same name, and gives that.
FileResult stage_copy(const Folder& folder, const std::string& name, uint64_t from, uint64_t to) {
  const auto source = folder.open_existing(name);
  TRY(source);
  auto copy = folder.stage(name);
  TRY(copy);
  for (; from < to; from += kCopyChunkBytes) {
    const auto bytes = (*source)->read(from, std::min(to - from, kCopyChunkBytes));
    const Result<> copied = bytes ? (*copy)->append(Chain(*bytes)) : std::unexpected(bytes.error());
    if (!copied) std::ignore = (*copy)->truncate(0);  // Others may need the space meanwhile.
    TRY(copied);
  }
  return copy;
}

}  // namespace

// The producer state must go back with the log. A replica that remembered a truncated batch would,
// as leader, take its retry for a duplicate and acknowledge records that it does not have.
void LogTruncator::truncate_to(Offset offset, TruncatedBytes bytes) {
  CHECK(state_ == State::idle);
  offset = std::clamp(offset, Offset(0), log_.end_offset());
  log_.empty_epoch = kNoEpoch;
  if (offset == log_.end_offset() && !log_.damaged) return;

  truncated_bytes_ = bytes;
  if (offset >= log_.segments.origin()) {
    scan_limit_ = std::min(offset, log_.written_end());
    return begin(State::scanning);
  }
  // No batch below the origin is left to replay, so the state there can only be pruned.
  LogState state = log_.origin_state;
  state.epochs.truncate_from_end(offset);
  state.producers.truncate_to(offset);
  if (log_.sabotaged(Rule::producer_state_rebuild)) state.producers = log_.state.producers;
  restart(offset, std::move(state));
}

Result<> LogTruncator::restart_at(const LogOrigin& origin) {
  CHECK(state_ == State::idle);
  auto state = LogState::decode(words_of(origin.snapshot), origin.offset);
  if (!state || origin.offset > kHighestOffset) {
    return fail("the snapshot of {} at offset {} is malformed, or not of format {}",
                log_.name.to_string(), origin.offset, kFormatVersion);
  }
  restart(origin.offset, std::move(*state));
  return {};
}

void LogTruncator::on_damage(const LogDamage& damage) {
  if (state_ != State::idle) return;
  scan_limit_ = std::min(damage.offset, log_.written_end());
  begin(State::locating_damage);
  report_damage(damage);
}

void LogTruncator::request_file_truncation(TruncatedBytes bytes) {
  state_ = State::truncating_files;
  truncated_bytes_ = bytes;
}

void LogTruncator::begin(State state) {
  state_ = state;
  ++log_.truncations;
  log_.cleaner_permit.reset();
  log_.writer.cancel();
  log_.scheduler.wake();
}

void LogTruncator::restart(Offset offset, LogState state) {
  begin(State::restarting);
  log_.segments = LogSegments(offset);
  log_.origin_state = log_.state = std::move(state);
  log_.start_offset = log_.high_watermark = offset;
  log_.cleaner = {};
  log_.cleaned_everywhere = Offset(0);
  log_.recent_snapshots.clear();
  log_.damaged = false;
  clamp_to_end();
}

void LogTruncator::run() {
  if (state_ == State::locating_damage || state_ == State::scanning) return scan_prefix();
  // The lowered checkpoint is synced before any file is changed.
  log_.flusher.lower_checkpoint(or_retry([this] {
    if (restarting()) return log_.files.sync_entries([this] { clear_for_restart(); });
    auto any_stale = [is_stale = stale_files()](const Folder& folder) {
      const auto names = folder.list();
      return !names || std::ranges::any_of(*names, is_stale);
    };
    log_.files.look(std::move(any_stale), [this](bool stale) {
      if (!stale && log_.segments.back().size() == log_.segments.back().file_size) return finish();
      log_.files.sync_entries([this] {
        truncated_bytes_ == TruncatedBytes::deleted ? truncate_files() : set_tail_aside();
      });
    });
  }));
}

// Goes on with the step if the disk did its part. Otherwise the whole step is repeated later.
Disk::Done LogTruncator::or_retry(Task next) {
  return [this, next = std::move(next)](const Result<>& done) mutable {
    done ? next() : log_.scheduler.retry_later();
  };
}

void LogTruncator::scan_prefix() {
  for (LogSegment& segment : log_.segments) segment.handle.reset();
  auto scan = std::make_shared<LogScan>(log_.files.folder(), log_.segments, log_.clock.for_stamps(),
                                        log_.settings.index_interval_bytes, log_.origin_state,
                                        log_.state, log_.recent_snapshots);
  auto job = [scan, limit = scan_limit_, known = log_.state.epochs](const Folder&) {
    return scan->find_prefix(limit, &known);
  };
  auto done = [this, scan](const Result<LogScan::BadBatch>& bad_batch) {
    if (!bad_batch) return log_.scheduler.retry_later();
    const bool truncating = state_ == State::scanning;
    if (log_.sabotaged(Rule::producer_state_rebuild) && truncating) {
      scan->state->producers = log_.state.producers;
    }
    adopt(std::move(*scan));
    if (truncating && (log_.damaged || !*bad_batch)) {
      log_.damaged = false;
      state_ = State::truncating_files;
      return log_.scheduler.run_next();
    }
    // The scan met damage below the offset that was asked for. To truncate there quietly would drop
    // records that the controller believes this replica to hold.
    if (truncating) report_damage({log_.end_offset(), **bad_batch});
    state_ = State::idle;
    log_.flusher.request_checkpoint();
    log_.scheduler.run_next_and_report();
  };
  log_.files.change(std::move(job), std::move(done), Work::read);
}

void LogTruncator::adopt(LogScan scan) {
  log_.segments = std::move(scan.segments);
  log_.state = std::move(*scan.state);
  clamp_to_end();
}

// Brings everything that names an offset within a log that has just become shorter.
void LogTruncator::clamp_to_end() {
  const Offset end = log_.end_offset();
  for (Offset* offset : {&log_.start_offset, &log_.high_watermark, &log_.cleaner.cleaned,
                         &log_.cleaner.settled, &log_.cleaned_everywhere, &log_.first_purgeable}) {
    *offset = std::min(*offset, end);
  }
  log_.empty_epoch = kNoEpoch;
  log_.state.producers.on_high_watermark_updated(log_.high_watermark);
  log_.segments.back().aborted.truncate_to(end);
  std::erase_if(log_.recent_snapshots, [&](const auto& snapshot) { return snapshot.offset > end; });
  log_.writer.on_truncation();
  log_.flusher.on_truncation();
}

void LogTruncator::report_damage(const LogDamage& damage) {
  log_.damaged = true;
  log_.emit(EventKind::damage_found, "the log is damaged at offset {}: {}", damage.offset,
            damage.error.message);
  damage_timer_.start({}, [&context = log_.context] { context.on_damage(); });
}

// The old segments are deleted before the new snapshot is written, so that recovery can never take
// it for a snapshot of theirs.
void LogTruncator::clear_for_restart() {
  const std::string kept = file_name(log_.checkpoint.origin, kSnapshotSuffix);
  auto is_old = [kept](const std::string& name) {
    return name == kEpochsFile || (offset_in(name).valid() && name != kept);
  };
  auto written = [this] {
    state_ = State::truncating_files;
    log_.flusher.on_restart_synced();
    run();
  };
  auto write = [this, written, at = log_.end_offset()] {
    log_.files.replace(file_name(at, kSnapshotSuffix), log_.origin_state.encode(at),
                       or_retry(written));
  };
  log_.files.discard_if(is_old, or_retry([this, write] { log_.files.sync_entries(write); }));
}

// The files that describe batches which are no longer in the log. Such a file is gone for good
// before the log grows again, so it can never be believed about other batches at those offsets.
FolderQueue::Filter LogTruncator::stale_files() const {
  std::vector<Offset> bases(log_.segments.size());
  std::ranges::transform(log_.segments, bases.begin(), &LogSegment::base);
  return [bases = std::move(bases), origin = log_.checkpoint.origin, end = log_.end_offset(),
          indexed = log_.segments.back().saved_index_end](const std::string& name) {
    const Offset offset = offset_in(name);
    if (!offset.valid()) return name.ends_with(kStagedSuffix);
    // Between the two origins, retention has dropped a segment that the checkpoint still claims.
    if (offset < origin || offset < bases.front()) return offset < origin;
    if (name.ends_with(kSnapshotSuffix)) return offset > end;
    if (name.ends_with(kIndexSuffix) && offset == bases.back())
      return !indexed.valid() || indexed > end;
    // Below the active segment, only a compaction leaves files that belong to no segment.
    return !std::ranges::binary_search(bases, offset);
  };
}

// Each piece is named after the offset at which it should begin.
void LogTruncator::set_tail_aside() {
  const LogSegment& active = log_.segments.back();
  const uint64_t tag = log_.world.random.next();
  const auto tail = name_aside(file_name(log_.end_offset(), kSegmentSuffix), tag, kStraySuffix);
  auto job = [tag, tail, name = active.name(), base = active.base(), size = active.size(),
              file_size = active.file_size](const Folder& folder) -> Result<> {
    const auto names = folder.list();
    TRY(names);
    for (const std::string& later : *names) {
      if (!later.ends_with(kSegmentSuffix) || offset_in(later) <= base) continue;
      TRY(folder.rename(later, name_aside(later, tag + 1, kStraySuffix)));
    }
    if (size == file_size) return {};
    TRY(stage_copy(folder, name, size, file_size));
    return folder.rename(staged_name(name), tail);
  };
  auto done = [this, tail](const Result<>& kept) {
    if (!kept && truncated_bytes_ == TruncatedBytes::set_aside) return log_.scheduler.retry_later();
    truncated_bytes_ = TruncatedBytes::deleted;
    log_.files.touch(tail);
    log_.files.sync(nullptr, [this] { truncate_files(); });
  };
  log_.files.change(std::move(job), std::move(done), Work::read);
}

void LogTruncator::truncate_files() {
  log_.files.discard_if(stale_files(), or_retry([this] { truncate_active_file(); }));
}

void LogTruncator::truncate_active_file() {
  LogSegment& active = log_.segments.back();
  if (active.saved_index_end > log_.end_offset()) active.saved_index_end = kNoOffset;
  if (active.size() == active.file_size) return finish();

  if (active.size() >= active.sent) {
    auto in_place = [name = active.name(), size = active.size()](const Folder& folder) {
      const auto file = folder.open_existing(name);
      return file ? (*file)->truncate(size) : std::unexpected(file.error());
    };
    return log_.files.change(in_place, or_retry([this] { finish(); }), Work::read);
  }
  // A socket reads the file as it sends. To truncate it in place could hand a consumer other
  // records than those it was promised, so the prefix is copied to a new file.
  auto copy = [name = active.name(), size = active.size()](const Folder& folder) {
    return stage_copy(folder, name, 0, size);
  };
  auto copied = [this] {
    log_.segments.back().sent = 0;
    log_.emit(EventKind::segment_copied,
              "copied {} bytes to a new file to truncate at offset {}, because the old one may "
              "still be on its way to a consumer",
              log_.segments.back().size(), log_.end_offset());
    finish();
  };
  log_.files.replace(active.name(), copy, or_retry(copied), Work::read);
}

void LogTruncator::finish() {
  log_.segments.back().file_size = log_.segments.back().size();
  truncated_bytes_ = TruncatedBytes::deleted;
  log_.flusher.request_flush();
  log_.flusher.run_sync([this] {
    state_ = State::idle;
    // Until now, a power cut could have brought back a segment that compaction had replaced.
    log_.writer.save_closed_indexes();
    log_.writer.catch_up();
  });
}

}  // namespace highwater::storage
