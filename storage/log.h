#pragma once

// One replica's copy of one partition: Kafka's record batches, in segment files, with the leader
// epochs and producer state that follow from them.
//
// What is in memory changes at once and the disk catches up, in an order that a power cut may
// interrupt anywhere: no synced record is lost, and a torn tail is never mistaken for damage.
// The members are defined in log.cc (appending), log_read.cc, log_transactions.cc,
// log_retention.cc, log_recovery.cc (loading, truncating, damage) and log_sync.cc (the order of
// work on disk). Compaction is in cleaning.h.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/topic_settings.h"
#include "base/world.h"
#include "proto/kafka/batch.h"
#include "proto/kafka/error_code.h"
#include "storage/file_names.h"
#include "storage/folder.h"
#include "storage/segment.h"
#include "storage/summary.h"

namespace highwater::storage {

// Whole batches from one segment. Its length is 0 if there are none.
struct Span {
  FileRange range;
  Offset end;
  Offset base;  // Of the first batch.
};

struct TimedOffset {
  Offset offset;
  WallTime timestamp;
  LeaderEpoch epoch;
};

// The base of a log's first segment, and its producer state and epoch history as of there.
struct Origin {
  Offset offset;
  std::string summary;
};

class Log {
 public:
  const PartitionName& name() const { return name_; }
  const TopicSettings& settings() const { return settings_; }
  void configure(const TopicSettings& settings);  // A loaded log deletes nothing before this.

  Offset start() const { return start_; }
  Offset end() const { return segments_.back().end().offset; }
  // The end, short of appends that flush.messages wants synced and that are not yet.
  Offset counted_end() const;
  Offset high_watermark() const { return high_watermark_; }
  void set_high_watermark(Offset offset);  // Kept between start and end.
  uint64_t size_bytes() const;

  // Of the last batch, even if retention has deleted it.
  LeaderEpoch last_epoch() const { return summary_.epochs.last(); }
  void begin_epoch(LeaderEpoch epoch);  // A new leader's epoch starts at the present end.
  // The largest known epoch not above this one, and its end. If none is that low: no epoch, and
  // the start of the earliest one.
  EpochEnd end_of_epoch(LeaderEpoch epoch) const;
  LeaderEpoch epoch_at(Offset offset) const;

  // A range means that the batch repeats the one at those offsets.
  Outcome<std::optional<OffsetRange>> check_sequence(const kafka::BatchHeader& header,
                                                     bool transaction_v2 = false) const;
  Outcome<> check_marker(const kafka::Marker& marker) const {
    return summary_.producers.check(marker);
  }
  Result<> append(const kafka::Batch& batch);  // Validated, and stamped at the end.
  bool refuses_writes() const { return refusing_; }  // The disk refused the last one.
  // Stores nothing unless every batch passes its checks. A disk that fills may take a prefix.
  Outcome<> append_replicated(const Chain& received);

  // Between the start and the high watermark. Every transaction below it has a committed marker.
  Offset last_stable_offset() const;
  // Those that overlap the range, in the order of their markers.
  std::vector<AbortedTransaction> aborted_between(Offset from, Offset to) const;
  std::optional<ProducerView> producer(ProducerId id) const { return summary_.producers.view(id); }
  std::vector<ProducerView> producers() const { return summary_.producers.views(); }
  size_t producer_count() const { return summary_.producers.size(); }

  Offset cleaned() const { return cleaning_.cleaned; }  // Compacted up to here, for good.
  // Tombstones and markers go only below this, which replication works out. Only a cut lowers it.
  Offset cleaned_everywhere() const { return cleaned_everywhere_; }
  void set_cleaned_everywhere(Offset offset);
  // Passes over the batches that compaction emptied, unless nothing else is below the limit. Some
  // clients never get past an answer that holds only those.
  Offset skip_empty(Offset from, Offset limit) const;

  // The batches from the one that holds `from`, wholly below `limit`. It checks few headers,
  // and a long span may stop at an entry of the index although another batch would fit.
  Result<Span> locate(Offset from, Offset limit, size_t max_bytes, bool at_least_one_batch);
  // Checks what was read of a span, and looks for damage if it is bad. Check before serving a
  // follower: only this log can tell that the leader epoch of one of its batches has rotted.
  Result<> check(const Span& span, const Result<Bytes>& bytes);
  void mark_sent(const Span& span);  // It was given to sendfile, so its bytes must never change.
  Result<std::optional<TimedOffset>> find_time(WallTime time, Offset limit);  // First at or after.
  Result<std::optional<TimedOffset>> find_max_timestamp(Offset limit);

  void advance_start(Offset offset);  // No further than the high watermark.
  Origin origin() const;
  // Cuts to the batch boundary at or below the offset, and cuts any damage. Below the origin the
  // log restarts empty. If it meets new damage below the offset, it reports that instead.
  void truncate(Offset offset);
  Result<> restart_at(const Origin& origin);  // Drops everything, and continues from there.
  // A cut is not yet synced. Until it is, call no mutator but `configure`, and read no records.
  // A truncation that removes nothing does not make the log busy.
  bool busy() const { return cutting_; }

  // Records were lost that had been stored. The log shows only its intact prefix, and changes no
  // segment until it is cut.
  bool damaged() const { return damaged_; }
  void verify(Offset from);  // Checks the batches from there now, as many as a fetch could hold.

  // An event of its own: `counted_end` or `cleaned` rose, or `busy` ended.
  std::function<void()> on_progress;

 private:
  friend class Cleaner;
  friend class Cleaning;
  friend class LogDirectory;
  friend class Scrubber;

  struct Snapshot {
    Offset offset;
    Summary summary;  // Of the batches below that offset.
  };

  Log(World& world, PartitionName name, const Marks& marks, std::function<void()> on_damage);

  Result<> write(std::span<const kafka::BatchHeader> headers, const Chain& bytes);
  Result<> write_segments(std::span<const kafka::BatchHeader> headers, const Chain& bytes);
  Result<> write_run(std::span<const kafka::BatchHeader> headers, const Chain& bytes);
  Result<> record_epochs(const EpochHistory& epochs);
  Result<> roll();
  void save_index(Segment& segment);
  void save_closed_indexes();
  void apply_flush_settings();

  const Segment& segment_holding(Offset offset) const;
  BatchReader reader_at(const Segment& segment, Place place) const;
  Result<std::vector<TimedOffset>> times_in(const Segment& segment, size_t stretch, Offset limit);
  Span whole_stretches(Offset from, size_t bytes) const;
  std::unexpected<Error> suspect(Offset from, const Error& error);

  void request_retention();
  void enforce_retention();
  std::optional<Summary> summary_before(size_t segment);
  void expire_producers(Millis idle_for);

  Result<> load(const std::vector<std::string>& names);
  void finish_recovery(bool stopped_cleanly);
  std::optional<Error> rebuild(Offset limit, const EpochHistory* known, bool loading);
  std::optional<Error> replay(Snapshot& state, Offset& limit, const EpochHistory* known);
  Snapshot newest_snapshot(Offset limit, bool loading) const;
  std::optional<Summary> read_summary(Offset offset) const;
  void restart(Offset offset, Summary summary);
  void fit_to_end();
  void found_damage(Offset offset, const Error& error);
  void declare_damage(const Error& error);

  void request_sync(bool of_records);
  void wake();
  void work();
  void retry_later();
  void sync(Task done);
  Result<> save_marks(const Marks& marks);
  Marks true_marks() const;
  void checkpoint();
  void begin_cut();
  void clear_for_restart();
  void cut_files();
  void copy_prefix(const std::shared_ptr<File>& copy);
  void finish_cut();
  bool is_stale(const std::string& name) const;
  Result<> discard_if(const std::function<bool(const std::string&)>& doomed);
  void prepare_to_close();
  void when_settled(Callback<bool> done);  // False: work is left that the disk refuses.

  World& world_;
  PartitionName name_;
  TopicSettings settings_;
  bool configured_ = false;
  Folder folder_;

  std::vector<Segment> segments_;  // Contiguous and never none. The last is the active one.
  Offset start_;
  Offset high_watermark_;
  Summary origin_;                   // As of the first segment's base.
  Summary summary_;                  // As of the end.
  std::vector<Snapshot> waypoints_;  // Recent ones, so that a truncation rereads little.
  uint64_t bytes_since_waypoint_ = 0;
  LeaderEpoch begun_epoch_;     // Has no batch yet.
  LeaderEpoch recorded_epoch_;  // Valid while the epochs file ends with it and matches the log.
  bool epochs_file_lost_ = false;
  bool damaged_ = false;
  bool refusing_ = false;

  CleaningMarks cleaning_;
  Offset cleaned_everywhere_{0};
  Offset first_purgeable_{0};              // Below it no tombstone or marker waits to be removed.
  std::shared_ptr<char> cleaning_permit_;  // Held while a cleaning may go on. Any cut drops it.

  Marks marks_;           // As they stand in the folder.
  Offset synced_;         // No power cut can take a record below this.
  Offset synced_origin_;  // The highest segment base whose summary is known to be synced.
  Offset swept_;          // Files below this were deleted.
  Offset sync_asked_at_;  // The end when records were last told to be synced.
  std::vector<OffsetRange> uncounted_;  // Appends that wait for a sync.
  bool working_ = false;                // One piece of disk work runs at a time.
  bool sync_wanted_ = false;
  bool records_wanted_ = false;
  bool retention_wanted_ = false;
  bool cutting_ = false;
  bool restarting_ = false;
  bool closing_ = false;
  Callback<bool> on_settled_;

  std::function<void()> on_damage_;
  Timer flush_timer_;
  Timer retry_timer_;
  Timer damage_timer_;
  Lifetime lifetime_;
};

}  // namespace highwater::storage
