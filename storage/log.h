#pragma once

// One replica's copy of one partition: Kafka's record batches in segment files, with the leader
// epochs and the producer state that follow from them. It is Kafka's UnifiedLog, and all that
// replication sees of storage. local_log.h lists the parts that do the work.
//
// An append changes memory at once, and the disk catches up in an order that a power cut may
// interrupt anywhere without losing a synced record. Once the log is loaded, nothing here waits for
// the disk.

#include "storage/local_log.h"

namespace highwater::storage {

class Log {
 public:
  Log(LogContext& context, const PartitionName& name, const LogCheckpoint& checkpoint,
      std::shared_ptr<Strand> strand = nullptr);

  const PartitionName& name() const { return log_.name; }
  const TopicSettings& settings() const { return log_.settings; }
  void configure(const TopicSettings& settings);  // A loaded log deletes nothing before this.
  LogClock& clock() { return log_.clock; }
  uint64_t size_bytes() const { return log_.segments.size_bytes(); }

  // Offsets. origin <= log start <= last stable <= high watermark <= log end.

  Offset origin_offset() const { return log_.segments.origin(); }  // The first segment's base.
  Offset log_start_offset() const { return log_.start_offset; }
  // The checkpointed log start offset. A kill cannot bring back what is below it.
  Offset saved_start() const { return log_.checkpoint.log_start_offset; }
  void advance_start(Offset offset);  // No further than the high watermark.
  Offset last_stable_offset() const;  // Every transaction below it has a committed marker.
  Offset high_watermark() const { return log_.high_watermark; }
  void set_high_watermark(Offset offset);  // Kept between the log's start and end.
  // What this replica may count towards the high watermark: the written end, less any appends that
  // flush.messages wants synced and that are not yet.
  Offset acknowledgeable_end() const { return log_.flusher.acknowledgeable_end(); }
  // The log end offset, less any appends that wait in memory for a segment's file to be opened.
  Offset written_end() const { return log_.written_end(); }
  Offset log_end_offset() const { return log_.end_offset(); }

  // Leader epochs (KIP-101).

  // That of the last batch, even if retention has deleted it.
  LeaderEpoch last_epoch() const { return log_.state.epochs.latest_epoch(); }
  void begin_epoch(LeaderEpoch epoch);  // A new leader's epoch starts at the log end offset.
  // The largest known epoch not above this one, and its end. If none is that low, it gives no epoch
  // and the start of the earliest one.
  EpochEnd end_of_epoch(LeaderEpoch epoch) const;
  LeaderEpoch epoch_at(Offset offset) const;

  // Producers and transactions (KIP-98). producer_state_manager.h has the rules.

  // Gives the original offsets if the batch is a duplicate, and nothing if it should be appended.
  ApiResult<std::optional<OffsetRange>> check_sequence(const kafka::BatchHeader& header,
                                                       bool transaction_v2 = false) const;
  ApiResult<> check_marker(const kafka::Marker& marker) const {
    return log_.state.producers.check_marker(marker);
  }
  std::optional<ProducerView> producer(ProducerId id) const {
    return log_.state.producers.view(id);
  }
  std::vector<ProducerView> producers() const { return log_.state.producers.views(); }
  size_t producer_count() const { return log_.state.producers.size(); }
  // The aborted transactions that overlap the range, in the order of their markers.
  std::vector<AbortedTransaction> aborted_between(Offset from, Offset to) const {
    return log_.segments.aborted_between(from, to);
  }

  // Appending.

  // Whether the batch would go straight into a file. If not, this begins to get the file ready, and
  // `on_progress` tells when to ask again.
  bool prepare_for(const kafka::BatchHeader& header, LeaderEpoch epoch);
  Result<> append(const kafka::Batch& batch);  // As leader. It is stamped with the log end offset.
  // As follower. Stores nothing unless every batch passes its checks, but a disk that fills up may
  // take only a prefix.
  ApiResult<> append_replicated(CheckedBatches received);
  bool refuses_writes() const { return log_.writer.refusal().has_value(); }

  // Reading. log_reader.h says what each gives.

  ReadEstimate estimate(const ReadRequest& request) const { return log_.reader.estimate(request); }
  void read(const ReadRequest& request, Callback<Result<Records>> done) {
    log_.reader.read(request, std::move(done));
  }

  // Truncation and damage.

  // Truncates to the batch boundary at or below the offset, and removes any damage. Below the
  // origin the log restarts empty. If it meets new damage below the offset, it reports that
  // instead.
  void truncate(Offset offset, TruncatedBytes bytes = TruncatedBytes::deleted) {
    log_.truncator.truncate_to(offset, bytes);
  }
  LogOrigin origin() const;
  // Drops everything and continues from the leader's origin, like Kafka's truncateFullyAndStartAt.
  Result<> restart_at(const LogOrigin& origin) { return log_.truncator.restart_at(origin); }
  // A truncation is under way. Until it is synced, call no mutator but `configure`, read no records
  // and rely on no offset. A truncation that removes nothing does not make the log busy.
  bool busy() const { return log_.busy(); }
  // Stored records were lost. Once it is no longer busy, the log shows only its intact prefix. It
  // changes no segment until it is truncated.
  bool damaged() const { return log_.damaged; }

  // Compaction.

  Offset cleaned() const { return log_.cleaner.cleaned; }  // It is compacted up to here.
  // Tombstones and markers are removed only below this, which replication works out. Only a
  // truncation lowers it.
  Offset cleaned_everywhere() const { return log_.cleaned_everywhere; }
  void set_cleaned_everywhere(Offset offset);

  // Called as an event of its own when `written_end`, `acknowledgeable_end`, `saved_start` or
  // `cleaned` has risen, `busy` has ended, or the disk has refused appends that were waiting.
  std::function<void()> on_progress;

  LocalLog& local() { return log_; }  // Only for storage/ itself.

 private:
  LocalLog log_;
};

using LogsById = std::map<PartitionId, std::unique_ptr<Log>>;

}  // namespace highwater::storage
