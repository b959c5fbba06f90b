#pragma once

// Finds a record by its timestamp. The index tells which batches could hold it, and jobs read and
// decompress those, one stretch at a time.

#include <memory>
#include <optional>

#include "storage/log.h"

namespace highwater::storage {

struct TimedOffset {
  Offset offset;
  WallTime timestamp;
  LeaderEpoch epoch;
};

class TimeSearch : public std::enable_shared_from_this<TimeSearch> {
 public:
  using Done = Callback<Result<std::optional<TimedOffset>>>;

  // Among the records from the log's start up to the limit. `done` is called even if the log is
  // gone by then, and perhaps inside the call.
  static void first_at_or_after(Log& log, WallTime time, Offset limit, Done done);
  static void latest(Log& log, Offset limit, Done done);  // The first with the largest timestamp.

 private:
  // With no time, it looks for the largest.
  TimeSearch(Log& log, std::optional<WallTime> time, Offset limit, Done done);

  std::optional<OffsetRange> next_stretch();
  void step();
  void scan(const Records& records, Work work);

  Log& log_;
  Disk& disk_;
  std::weak_ptr<char> log_alive_;
  std::optional<WallTime> time_;
  Offset next_;
  Offset limit_;
  WallTime largest_ = WallTime::min();
  Done done_;
};

}  // namespace highwater::storage
