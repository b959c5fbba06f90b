// The disk catching up with memory, one step at a time. Two rules fix the order of the steps:
//  - The marks claim something only after it is synced, or a torn tail would look like damage.
//  - Nothing is destroyed until marks that no longer claim it are synced, for the same reason.

#include <algorithm>
#include <ranges>

#include "storage/log.h"

namespace highwater::storage {
namespace {

constexpr Duration kDiskRetryDelay = 250ms;
constexpr uint64_t kCopyChunkBytes = 1 << 20;
constexpr uint64_t kCheapToRereadBytes = 256 << 10;

}  // namespace

void Log::request_sync(bool of_records) {
  sync_wanted_ = true;
  if (of_records) {
    records_wanted_ = true;
    sync_asked_at_ = end();
    flush_timer_.cancel();
  }
  wake();
}

// At the end of the turn, so that appends which arrive together share a sync.
void Log::wake() {
  if (std::exchange(working_, true)) return;
  world_.clock.defer(lifetime_.guard([this] { work(); }));
}

void Log::work() {
  if (std::exchange(retention_wanted_, false) && !closing_) enforce_retention();
  if (cutting_) return begin_cut();
  if (sync_wanted_) return sync([] {});
  working_ = false;
  if (on_settled_) std::exchange(on_settled_, nullptr)(true);
}

// Every step can be repeated, so a failed one starts again from the top.
void Log::retry_later() {
  retry_timer_.start(kDiskRetryDelay, [this] { work(); });
  if (on_settled_) std::exchange(on_settled_, nullptr)(false);
}

void Log::when_settled(Callback<bool> done) {
  on_settled_ = std::move(done);
  wake();
}

void Log::sync(Task done) {
  std::vector<std::shared_ptr<File>> files;
  Offset covered = synced_;
  if (records_wanted_) {
    // After a roll only the closed segments are wanted. A sync locks the pages that it writes, so
    // one of the active segment would hold up appends, and the whole loop with them.
    const bool spares_active =
        !cutting_ && segments_.size() > 1 && sync_asked_at_ == segments_.back().base();
    covered = spares_active ? sync_asked_at_ : end();
    for (const Segment& segment :
         std::views::reverse(segments_) | std::views::drop(spares_active ? 1 : 0)) {
      const bool was_cut = cutting_ && &segment == &segments_.back();
      if (segment.end().offset <= synced_ && segment.size() > 0 && !was_cut) break;
      if (segment.file) files.push_back(segment.file);
    }
  }

  auto finish = [this, covered, origin = segments_.front().base(), marked_origin = marks_.origin,
                 done = std::move(done)]() mutable {
    const Offset counted_before = counted_end();
    const bool was_busy = cutting_;
    synced_ = std::max(synced_, covered);
    synced_origin_ = origin;
    std::erase_if(uncounted_, [&](OffsetRange append) { return append.end <= covered; });
    done();

    const auto retired = [&](const std::string& name) {
      return offset_in(name).valid() && offset_in(name) < marked_origin;
    };
    if (marked_origin > swept_ && !cutting_ && discard_if(retired)) swept_ = marked_origin;
    // Progress within the active segment can wait for the next checkpoint.
    if (was_busy || closing_ || origin != marks_.origin ||
        marks_.synced < segments_.back().base()) {
      checkpoint();
    }

    const bool progressed = counted_end() > counted_before || was_busy != cutting_;
    auto notify = lifetime_.guard([notify = progressed ? on_progress : nullptr] {
      if (notify) notify();
    });
    work();
    notify();
  };
  if (!folder_.sync(std::move(files), std::move(finish))) return retry_later();
  sync_wanted_ = records_wanted_ = false;
}

Marks Log::true_marks() const {
  return {marks_.topic,
          synced_origin_,
          start_,
          std::max(synced_, synced_origin_),
          damaged_ ? end() : kNoOffset,
          cleaning_};
}

Result<> Log::save_marks(const Marks& marks) {
  if (marks != marks_) TRY(folder_.rename(marks_.file_name(), marks.file_name()));
  marks_ = marks;
  return {};
}

// What fails here is tried again at the next one.
void Log::checkpoint() {
  if (cutting_) return;
  if (epochs_file_lost_ && !damaged_) std::ignore = record_epochs(summary_.epochs);
  if (true_marks() != marks_ && save_marks(true_marks())) request_sync(false);
}

void Log::begin_cut() {
  synced_ = std::min(synced_, end());
  Marks marks = true_marks();
  if (restarting_) marks = {marks_.topic, marks_.origin, marks_.start, marks_.origin, kNoOffset};
  const auto names = folder_.list();
  if (!names || !save_marks(marks)) return retry_later();

  if (restarting_) return folder_.sync_entries([this] { clear_for_restart(); });
  const Segment& active = segments_.back();
  if (active.size() == active.file_size() &&
      std::ranges::none_of(*names, [&](const std::string& name) { return is_stale(name); })) {
    return finish_cut();
  }
  folder_.sync_entries([this] { cut_files(); });
}

// The old segments go before the new summary comes, so that it is never taken for theirs.
void Log::clear_for_restart() {
  const std::string old_summary = file_name(marks_.origin, kSummarySuffix);
  const auto cleared = discard_if([&](const std::string& name) {
    return name == kEpochsFile || (offset_in(name).valid() && name != old_summary);
  });
  if (!cleared) return retry_later();

  folder_.sync_entries([this] {
    const std::string name = file_name(end(), kSummarySuffix);
    auto staged = folder_.stage(name, origin_.encode(end()));
    if (!staged) return retry_later();
    folder_.commit(name, std::move(*staged), [this](const Result<>& committed) {
      if (!committed) return retry_later();
      restarting_ = false;
      synced_ = synced_origin_ = swept_ = end();
      begin_cut();
    });
  });
}

// Whether the file describes batches that are no longer in the log. Such a file is gone for good
// before the log grows again, so it can never be believed about other batches at those offsets.
bool Log::is_stale(const std::string& name) const {
  const Offset offset = offset_in(name);
  if (!offset.valid()) return name.ends_with(kStagedSuffix);
  if (offset < marks_.origin) return true;
  if (name.ends_with(kSummarySuffix)) return offset > end();
  const Segment& active = segments_.back();
  if (name.ends_with(kIndexSuffix) && offset == active.base()) {
    return !active.saved_end.valid() || active.saved_end > end();
  }
  // Below the active segment, only a compaction leaves files that belong to no segment.
  return !std::ranges::binary_search(segments_, offset, {}, &Segment::base);
}

Result<> Log::discard_if(const std::function<bool(const std::string&)>& doomed) {
  const auto names = folder_.list();
  TRY(names);
  for (const std::string& name : *names) {
    if (doomed(name)) TRY(folder_.discard(name));
  }
  return {};
}

void Log::cut_files() {
  if (!discard_if([&](const std::string& name) { return is_stale(name); })) return retry_later();
  Segment& active = segments_.back();
  if (active.saved_end > end()) active.saved_end = kNoOffset;

  // A socket reads the file as it sends, so cutting in place could hand a consumer other records
  // than the ones it was promised.
  if (active.size() < active.sent) {
    const auto copy = folder_.stage(file_name(active.base(), kSegmentSuffix));
    return copy ? copy_prefix(*copy) : retry_later();
  }
  if (active.size() < active.file_size() && !active.file->truncate(active.size())) {
    return retry_later();
  }
  finish_cut();
}

void Log::copy_prefix(const std::shared_ptr<File>& copy) {
  const Segment& active = segments_.back();
  if (const uint64_t left = active.size() - copy->size(); left > 0) {
    auto append = [this, copy](const Result<Bytes>& bytes) {
      if (bytes && copy->append(Chain(*bytes))) return copy_prefix(copy);
      std::ignore = copy->truncate(0);  // Others may need the space meanwhile.
      retry_later();
    };
    return world_.disk.read({active.file, copy->size(), std::min(left, kCopyChunkBytes)},
                            lifetime_.guard(std::move(append)));
  }
  folder_.commit(file_name(active.base(), kSegmentSuffix), copy,
                 [this, copy](const Result<>& done) {
                   if (!done) return retry_later();
                   segments_.back().file = copy;
                   segments_.back().sent = 0;
                   world_.events.emit(
                       EventKind::segment_copied, name_,
                       "copied {} bytes to a new file to cut at offset {}, because the old one may "
                       "still be on its way to a consumer",
                       copy->size(), end());
                   finish_cut();
                 });
}

void Log::finish_cut() {
  request_sync(true);
  sync([this] {
    cutting_ = false;
    // Not sooner: a power cut could still have brought back a segment that compaction replaced.
    save_closed_indexes();
  });
}

void Log::prepare_to_close() {
  closing_ = true;
  if (!cutting_ && !damaged_ && segments_.back().size() > kCheapToRereadBytes &&
      segments_.back().saved_end != end()) {
    save_index(segments_.back());
    std::ignore = folder_.write(file_name(end(), kSummarySuffix), summary_.encode(end()));
  }
  checkpoint();
  if (synced_ < end() || folder_.unsynced()) request_sync(true);
}

}  // namespace highwater::storage
