#include "storage/log_writer.h"

#include <ranges>

#include "storage/local_log.h"

namespace highwater::storage {

void LogWriter::make_folder() {
  const auto moved = std::make_shared<bool>(false);
  const std::string aside =
      name_aside(log_.name.to_string(), log_.world.random.next(), kStraySuffix);
  auto make = [&disk = log_.world.disk, checkpoint = log_.checkpoint.file_name(), aside,
               moved](const Folder& folder) -> Result<> {
    TRY(folder.make());
    const auto found = folder.list();
    TRY(found);
    // A folder without a checkpoint was never synced, or is someone else's. So it is kept.
    if (!found->empty()) {
      TRY(disk.rename(folder.path(), aside));
      *moved = true;
      TRY(folder.make());
    }
    TRY(folder.create(checkpoint));
    return {};
  };
  log_.files.touch_parent();
  log_.files.change(std::move(make), [this, aside, moved](const Result<>& made) {
    if (*moved) {
      log_.context.strays.insert(aside);
      log_.emit(EventKind::log_set_aside,
                "sets a folder aside as {}: it has this log's name, and is no log", aside);
    }
    if (!made) {
      const bool is_first_refusal = !refusal_;
      note_refusal(made.error());
      log_.scheduler.retry_later();
      if (is_first_refusal) log_.report_progress();
      return;
    }
    state_ = State::idle;
    refusal_.reset();
    catch_up();
    log_.scheduler.run_next();
  });
}

// An epoch is saved before its first batch is written. A batch's CRC leaves out its leader epoch,
// so only the epochs file can expose a corrupted one.
std::shared_ptr<File> LogWriter::file_ready_for(LeaderEpoch epoch) const {
  if (state_ != State::idle || first_unwritten_ || epoch != saved_epoch_) return nullptr;
  return log_.segments.back().file();
}

bool LogWriter::prepare_for(LeaderEpoch epoch) {
  if (file_ready_for(epoch)) return true;
  awaited_epoch_ = epoch;
  catch_up();
  return false;
}

Result<> LogWriter::write(const Chain& bytes, LeaderEpoch epoch) {
  LogSegment& active = log_.segments.back();
  awaited_epoch_ = kNoEpoch;
  if (const auto file = file_ready_for(epoch)) {
    TRY(append_to_file(active, *file, bytes));
    refusal_.reset();
  } else {
    first_unwritten_ = log_.written_end();
    for (const Bytes& piece : bytes.pieces()) active.unwritten.append(piece.for_keeping());
  }
  return {};
}

Result<> LogWriter::append_to_file(LogSegment& segment, File& file, const Chain& bytes) {
  TRY(file.append(bytes));
  segment.file_size += bytes.size();
  return {};
}

// The segments whose files lag behind memory are always the last ones.
LogSegment* LogWriter::first_behind() {
  LogSegment* first = awaited_epoch_.valid() ? &log_.segments.back() : nullptr;
  for (LogSegment& segment : std::views::reverse(log_.segments)) {
    if (segment.unwritten.empty() && segment.unsaved_snapshot.empty()) break;
    first = &segment;
  }
  return first;
}

void LogWriter::catch_up() {
  if (state_ != State::idle || log_.busy() || log_.damaged) return;
  LogSegment* segment = first_behind();
  if (!segment) return;
  state_ = State::opening;

  // The snapshot at the segment's base and any new epoch are written before its batches.
  std::vector<std::pair<std::string, CheckpointWords>> side_files;
  if (!segment->unsaved_snapshot.empty()) {
    side_files.emplace_back(file_name(segment->base(), kSnapshotSuffix), segment->unsaved_snapshot);
  }
  const bool awaited = awaited_epoch_.valid() && segment == &log_.segments.back();
  const bool has_records = awaited || !segment->unwritten.empty();
  LeaderEpoch epoch = saved_epoch_;
  if (has_records) epoch = first_unwritten_ ? log_.state.epochs.latest_epoch() : awaited_epoch_;
  if (epoch != saved_epoch_) {
    LeaderEpochCache epochs = log_.state.epochs;
    epochs.assign(epoch, log_.end_offset());
    side_files.emplace_back(kEpochsFile, CheckpointCodec::encode(epochs));
  }
  for (const auto& [name, words] : side_files) log_.files.touch(name);
  const bool needs_sync = !side_files.empty();
  const bool is_new = has_records && segment->file_size == 0;
  if (is_new) log_.files.touch_entries();

  auto open = [side_files = std::move(side_files), name = segment->name(), has_records,
               is_new](const Folder& folder) -> FileResult {
    for (const auto& [side_name, words] : side_files) TRY(folder.write(side_name, words));
    if (!has_records) return nullptr;
    return is_new ? folder.create(name) : folder.open(name);
  };
  auto write_records = [this, epoch, has_records](LogSegment& opened, FileResult file) -> Result<> {
    TRY(file);
    const bool was_rolled = !std::exchange(opened.unsaved_snapshot, {}).empty();
    if (was_rolled && &opened != log_.segments.data()) save_index(*std::prev(&opened));
    if (epoch != saved_epoch_) epochs_file_lost_ = false;
    saved_epoch_ = epoch;
    // If another epoch has begun meanwhile, the next job saves it first.
    if (!has_records || (first_unwritten_ && epoch != log_.state.epochs.latest_epoch())) return {};
    if (&opened == &log_.segments.back() && epoch == awaited_epoch_) awaited_epoch_ = kNoEpoch;
    return write_waiting(opened, std::move(*file));
  };
  auto done = [this, truncations = log_.truncations, base = segment->base(), has_records,
               needs_sync, write_records](FileResult file) {
    if (truncations != log_.truncations) return;
    LogSegment& opened = log_.segments.holding(base);
    if (file && has_records && (!*file || (*file)->size() != opened.file_size)) {
      return log_.truncator.on_damage({base, {"something else has changed the segment's file"}});
    }
    if (const auto written = write_records(opened, std::move(file))) {
      state_ = State::idle;
      refusal_.reset();
      if (needs_sync || log_.flusher.waits_for_records()) log_.flusher.request_sync();
      catch_up();
    } else {
      note_refusal(written.error());
      retry_later();
    }
    log_.scheduler.wake();
    log_.report_progress();
  };
  log_.files.look(std::move(open), std::move(done));
}

Result<> LogWriter::write_waiting(LogSegment& segment, std::shared_ptr<File> file) {
  TRY(append_to_file(segment, *file, segment.unwritten));
  segment.unwritten = {};
  const Offset end = segment.end().offset;
  first_unwritten_ = end < log_.end_offset() ? std::optional(end) : std::nullopt;
  if (&segment == &log_.segments.back()) segment.handle = log_.context.active_segments.keep(file);
  return {};
}

void LogWriter::note_refusal(const Error& error) {
  log_.context.refused = true;
  if (!refusal_) {
    log_.emit(EventKind::write_refused, "refused a write at offset {}: {}", log_.written_end(),
              error.message);
  }
  refusal_ = error;
}

void LogWriter::retry_later() {
  if (!first_unwritten_) {
    // The producers that were waiting are refused in this turn. The next one may try at once.
    return retry_timer_.start({}, [this] {
      state_ = State::idle;
      awaited_epoch_ = kNoEpoch;
      retry_timer_.start(kDiskRetryDelay, [this] { catch_up(); });
    });
  }
  // A leader keeps what it could not write, since its followers may hold it. Any other replica
  // drops it. Otherwise it could not fetch again, and so not hear that retention has made room.
  retry_timer_.start(kDiskRetryDelay, [this] {
    if (first_unwritten_ && !log_.clock.leads()) {
      return log_.truncator.truncate_to(*first_unwritten_, TruncatedBytes::deleted);
    }
    state_ = State::idle;
    catch_up();
    log_.scheduler.wake();
  });
}

// If the write fails, the next start only has to reread the segment.
void LogWriter::save_index(LogSegment& segment) {
  if (segment.saved_index_end == segment.end().offset) return;
  segment.saved_index_end = segment.end().offset;
  log_.files.write(file_name(segment.base(), kIndexSuffix), segment.encode_index());
}

void LogWriter::save_closed_indexes() {
  for (size_t i = 0; i + 1 < log_.segments.size(); ++i) save_index(log_.segments[i]);
}

void LogWriter::on_loaded(const LeaderEpochCache* stored) {
  if (stored && *stored == log_.state.epochs) saved_epoch_ = stored->latest_epoch();
  epochs_file_lost_ = !stored && log_.segments.size_bytes() > 0;
}

void LogWriter::restore_epochs_file() {
  if (!epochs_file_lost_ || log_.damaged) return;
  epochs_file_lost_ = false;
  log_.files.write(kEpochsFile, CheckpointCodec::encode(log_.state.epochs),
                   [this](const Result<>& written) { epochs_file_lost_ = !written; });
  log_.flusher.request_sync();
}

void LogWriter::cancel() {
  if (state_ == State::opening) state_ = State::idle;
  retry_timer_.cancel();
}

void LogWriter::on_truncation() {
  for (LogSegment& segment : log_.segments) segment.unwritten = {};
  first_unwritten_.reset();
  awaited_epoch_ = saved_epoch_ = kNoEpoch;
}

}  // namespace highwater::storage
