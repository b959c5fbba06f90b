#pragma once

// One compaction of one log. It reads the part that is new for its keys, then rewrites the log from
// its origin, a few segments into one at a time. It works in small steps between other events, and
// the log is whole after each, so it may be dropped at any moment.

#include <optional>

#include "storage/batch_filter.h"
#include "storage/log.h"
#include "storage/segment_writer.h"

namespace highwater::storage {

class Cleaning {
 public:
  struct Plan {
    Offset end;                // The base of a segment. All below it is stable and synced.
    Offset purge_below;        // Tombstones and markers have served their purpose below this.
    ProducerStates producers;  // As of `end`. A truncation could undo anything later.
  };

  // `done` says whether it succeeded, and may destroy it.
  Cleaning(World& world, Log& log, Plan plan, int64_t buffer_bytes, Callback<bool> done);
  ~Cleaning();

  // The log was cut or deleted. The work has stopped, and `done` will not be called.
  bool overtaken() const { return permit_.expired(); }
  void cancel();

 private:
  template <class Function>
  auto resume(Function function) {
    return lifetime_.guard([this, function = std::move(function)](auto&&... args) mutable {
      if (!overtaken()) function(std::forward<decltype(args)>(args)...);
    });
  }

  void proceed();
  void begin_rewriting();
  bool output_is_complete() const;
  void read();
  void step();
  Result<size_t> take(kafka::Batch batch);  // Returns how many bytes that had to go through.
  Result<> rewrite(const BatchFilter::Input& input);
  void sync_output();
  void swap_in_output();
  void finish();
  void give_up(const Error& error);

  World& world_;
  Log& log_;
  Plan plan_;
  Callback<bool> done_;
  std::weak_ptr<char> permit_;
  BatchFilter filter_;

  Offset next_;    // To be read.
  Offset mapped_;  // The keys below it are known. None until the rewriting begins.
  Span span_;
  std::optional<BatchReader> reader_;               // Of `span_`.
  std::multimap<ProducerId, OffsetRange> aborted_;  // Those that overlap `span_`.
  std::optional<SegmentWriter> output_;
  uint64_t bytes_before_ = 0;
  uint64_t bytes_after_ = 0;
  Timer timer_;
  Lifetime lifetime_;
};

}  // namespace highwater::storage
