#pragma once

// Reads batches from a log. Every read checks their CRCs, since most clients do not. Being in the
// page cache proves nothing: any program may have brought damaged pages back from the disk.

#include "storage/log_segment.h"
#include "storage/segment_read.h"

namespace highwater::storage {

struct LocalLog;

// About how many bytes a read would give, and whether that is all there is below its limit.
struct ReadEstimate {
  size_t bytes = 0;
  bool reaches_limit = true;
};

class LogReader {
 public:
  explicit LogReader(LocalLog& log) : log_(log) {}

  ReadEstimate estimate(const ReadRequest& request) const;  // From the index alone.

  // Reads from one segment, and no further than the written end. A long read may stop at an entry
  // of the index although another batch would fit. It calls back later even if the log is gone by
  // then, and fails if the log was truncated meanwhile or turns out to be damaged.
  void read(const ReadRequest& request, Callback<Result<Records>> done);

 private:
  void finish(const ReadRequest& request, SegmentRead::Output output,
              Callback<Result<Records>> done);

  LocalLog& log_;
};

}  // namespace highwater::storage
