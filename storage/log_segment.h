#pragma once

// One file of consecutive batches, and a sparse index of it by offset and by time. The index is
// bounded however large the file grows, and knows each of the latest batches exactly.

#include "base/check.h"
#include "storage/batch_reader.h"
#include "storage/file_names.h"
#include "storage/open_files.h"
#include "storage/transaction_index.h"

namespace highwater::storage {

// It stands for the batches from `start` up to the next entry.
struct IndexEntry {
  OffsetPosition start;
  WallTime max_timestamp;
};

class LogSegment {
 public:
  explicit LogSegment(Offset base) : base_(base), end_{base, 0} {}

  Offset base() const { return base_; }
  // The end of what is indexed. During a truncation the file is longer.
  OffsetPosition end() const { return end_; }
  uint64_t size() const { return end_.position; }
  std::string name() const { return file_name(base_, kSegmentSuffix); }
  std::shared_ptr<File> file() const { return handle ? handle->use() : nullptr; }  // If it is open.
  const std::vector<IndexEntry>& index() const { return index_; }
  OffsetPosition end_of_entry(size_t entry) const;
  size_t entry_holding(Offset offset) const;

  // A batch without a timestamp counts as made when it was added.
  static WallTime time_of(const kafka::BatchHeader& header, WallTime now);
  WallTime first_time() const { return first_time_; }
  WallTime latest_time() const;

  // The last known batch boundary that is at or below both.
  OffsetPosition floor(Offset offset, uint64_t position = UINT64_MAX) const;
  OffsetPosition ceiling(Offset offset) const;  // The first at or above it, or else the end.

  void add(const kafka::BatchHeader& header, WallTime now, int32_t index_interval);
  void truncate_index(Offset offset);  // Drops the entry that holds the offset, and all after it.

  CheckpointWords encode_index() const;
  // Ignores an index that is malformed, or that reaches past the limit or the end of the file.
  void load_index(CheckpointWords words, Offset limit);

  std::shared_ptr<OpenFiles::Handle> handle;
  uint64_t file_size = 0;            // There is no file before the first batch.
  Chain unwritten;                   // The batches that wait for the file to be opened.
  CheckpointWords unsaved_snapshot;  // The state at this segment's base, until it is in its file.
  uint64_t sent = 0;                 // Bytes below this may still be queued on a socket.
  Offset saved_index_end;            // How far the index file goes, if it can be believed.
  TransactionIndex aborted;          // Stored in the index file. `truncate_index` leaves it alone.

 private:
  void halve_index();

  Offset base_;
  OffsetPosition end_;
  std::vector<IndexEntry> index_;
  std::vector<OffsetPosition> recent_;
  uint64_t least_interval_ = 0;
  WallTime max_timestamp_ = WallTime::min();
  WallTime first_time_;
  WallTime added_at_;
};

}  // namespace highwater::storage
