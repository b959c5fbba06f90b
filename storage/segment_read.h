#pragma once

// One read of one segment, as a job. It checks every batch that it passes, so whatever it returns
// is what was stored, and whatever it stops at is damage.

#include "storage/batch_reader.h"
#include "storage/folder.h"
#include "storage/transaction_index.h"

namespace highwater::storage {

// Asks for the batches from the one that holds `from`, wholly below `limit`.
struct ReadRequest {
  Offset from;
  Offset limit;
  size_t max_bytes = SIZE_MAX;
  bool at_least_one_batch = true;

  // A consumer gets a range of the file where that is possible, and the aborted transactions. It
  // never gets only batches that compaction emptied, unless nothing else is below the limit,
  // because some clients do not get past such an answer.
  bool for_consumer = false;
};

// Whole batches of one segment, in memory or in the page cache. There may be none.
struct Records {
  Offset base;
  Offset end;
  Bytes bytes;
  FileRange range;
  std::vector<AbortedTransaction> aborted;

  size_t size() const { return bytes.size() + range.length; }
};

struct SegmentRead {
  struct Output {
    Records records;
    std::optional<LogDamage> damage;
    std::shared_ptr<File> opened;  // If the job had to open it.
    bool only_emptied = false;
  };

  Result<Output> operator()() const;

  ReadRequest request;
  Folder folder;
  std::string name;
  std::shared_ptr<File> file;  // Null if it is not open.
  OffsetPosition first;        // At or before the first batch that is wanted.
  uint64_t expected_end;       // The position up to which bytes are likely to be needed.
  uint64_t file_size;
  LeaderEpochCache epochs;
  bool is_closed = false;  // It is not the active segment.
  bool as_range = false;   // If the bytes are in the page cache.
};

}  // namespace highwater::storage
