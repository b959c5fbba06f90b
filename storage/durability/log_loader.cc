#include "storage/durability/log_loader.h"

#include "base/plural.h"
#include "storage/durability/torn_tail.h"

namespace highwater::storage {
namespace {

// After a failed sync Linux keeps the pages, and calls them clean although the disk lacks them.
// They would pass every check now, and be gone once they left the cache. So after an unclean
// shutdown, what lies above the recovery point is read from the disk itself.
Result<> load_segments(LogScan& scan, const std::vector<std::string>& names, Shutdown shutdown) {
  const Offset origin = scan.segments.origin();
  for (const std::string& name : names) {
    const Offset base = offset_in(name);
    if (base < origin || !name.ends_with(kSegmentSuffix)) continue;
    const auto file = scan.folder.open_existing(name);
    TRY(file);
    auto index = scan.folder.read(file_name(base, kIndexSuffix));
    TRY(index);
    LogSegment& segment = base == origin ? scan.segments.front() : scan.segments.emplace_back(base);
    segment.file_size = (*file)->size();
    // An index that reaches past the recovery point may describe bytes that never got to the disk.
    segment.load_index(std::move(*index), scan.recovery_point);
    const bool will_be_read = segment.size() < segment.file_size;
    if (shutdown == Shutdown::unclean && will_be_read) (*file)->drop_clean_pages();
  }
  if (shutdown == Shutdown::clean) return {};
  // The same goes for snapshots, on which retention will rely in place of the segments before them.
  for (const std::string& name : names) {
    if (!name.ends_with(kSnapshotSuffix) || offset_in(name) <= scan.recovery_point) continue;
    const auto file = scan.folder.open_existing(name);
    TRY(file);
    (*file)->drop_clean_pages();
  }
  return {};
}

}  // namespace

Result<> load_log(LocalLog& log, const std::vector<std::string>& names, Shutdown shutdown,
                  Offset stored_high_watermark) {
  const Folder& folder = log.files.folder();
  const LogCheckpoint& checkpoint = log.checkpoint;
  LogScan scan{folder, log.segments, log.clock.for_stamps(), log.settings.index_interval_bytes};
  scan.recovery_point = checkpoint.recovery_point;
  TRY(load_segments(scan, names, shutdown));
  log.files.delete_trash(names);

  // Each sync of records covers the epochs file, so a batch that it contradicts was never synced.
  auto words = folder.read(kEpochsFile);
  TRY(words);
  LeaderEpochCache stored_epochs;
  const auto* epochs = CheckpointCodec::decode(*words, stored_epochs) ? &stored_epochs : nullptr;
  auto snapshot = read_snapshot(folder, checkpoint.origin);
  TRY(snapshot);
  if (*snapshot) {
    log.origin_state = std::move(**snapshot);
  } else if (epochs != nullptr) {
    log.origin_state.epochs = *epochs;
    log.origin_state.epochs.truncate_from_end(checkpoint.origin);
  }
  scan.origin_state = log.origin_state;

  // Replaying the batches rebuilds the producer state. Without it, a retry of a batch from before
  // the restart would be stored twice (KIP-98).
  const size_t segments_found = scan.segments.size();
  const Offset limit = checkpoint.damaged.valid() ? checkpoint.damaged : kHighestOffset;
  const auto scanned = scan.find_prefix(std::max(limit, checkpoint.origin), epochs);
  TRY(scanned);
  const LogScan::BadBatch& bad_batch = *scanned;
  log.truncator.adopt(std::move(scan));
  if (log.sabotaged(Rule::producer_state_rebuild)) log.state.producers = {};
  log.writer.on_loaded(epochs);

  // No crash can take what was synced, so a log that ends below its recovery point is damaged.
  const Offset end = log.end_offset();
  log.damaged = checkpoint.damaged.valid() || end < checkpoint.recovery_point;
  std::string cause = checkpoint.damaged.valid() ? "it was found earlier" : "the rest is missing";
  if (bad_batch) cause = bad_batch->message;
  const LogSegment& last = log.segments.back();
  if (bad_batch && !log.damaged && last.file_size > 0) {
    BadTail tail{names, last.end(), epochs, stored_high_watermark};
    std::erase_if(tail.segments, [&](const std::string& name) {
      return !name.ends_with(kSegmentSuffix) || offset_in(name) < last.base();
    });
    const auto evidence = evidence_of_damage(folder, tail);
    TRY(evidence);
    log.damaged = evidence->has_value();
    if (log.damaged) cause += fmt::format(", and {}", **evidence);
  }

  if (log.damaged) {
    log.emit(EventKind::damage_found, "the log is damaged at offset {}: {}", end, cause);
  } else if (bad_batch) {
    // Damage to the very last batch looks like a torn tail too, so the bytes are kept.
    log.truncator.request_file_truncation(TruncatedBytes::set_aside_if_room);
    log.emit(EventKind::torn_tail_cut,
             "truncated the log at offset {}, which was never synced, and sets the rest aside: {}",
             end, cause);
  } else if (log.segments.size() < segments_found) {
    log.truncator.request_file_truncation(TruncatedBytes::deleted);
    log.emit(EventKind::replaced_segments_dropped,
             "drops {} that an interrupted compaction had already replaced",
             count_of(segments_found - log.segments.size(), "segment"));
  }
  return {};
}

// What a killed process wrote may still be only in the page cache, and it may have died in the
// middle of a truncation. So even a log that looks whole has its stale files deleted, and is synced
// before anyone relies on it.
void finish_recovery(LocalLog& log, Shutdown shutdown) {
  if (shutdown == Shutdown::clean && !log.busy()) {
    log.writer.save_closed_indexes();
    return log.flusher.request_checkpoint();
  }
  log.files.touch(kEpochsFile);
  log.files.touch(file_name(log.segments.back().base(), kSnapshotSuffix));
  if (!log.damaged && !log.busy()) log.truncator.request_file_truncation(TruncatedBytes::deleted);
  log.flusher.request_checkpoint();
  log.flusher.request_flush();
}

}  // namespace highwater::storage
