#pragma once

// One compaction of one log. It reads the part that is new for its keys, then rewrites the log from
// its origin, a few segments into one at a time. Reading, filtering and syncing leave the loop. The
// log is whole after each step, so a compaction may be dropped at any moment.

#include <memory>
#include <optional>
#include <vector>

#include "storage/batch_filter.h"
#include "storage/log.h"
#include "storage/segment_writer.h"

namespace highwater::storage {

class Cleaning {
 public:
  struct Plan {
    Offset end;          // The base of a segment. All below it is stable and synced.
    Offset purge_below;  // Tombstones and markers have served their purpose below this.
  };

  // `done` says whether it succeeded, and may destroy it.
  Cleaning(World& world, Log& log, Plan plan, int64_t buffer_bytes, Callback<bool> done);
  ~Cleaning();

  // The log was cut or deleted. The work has stopped, and `done` will not be called.
  bool overtaken() const { return permit_.expired(); }
  void cancel();

 private:
  using Inputs = std::vector<BatchFilter::Input>;

  template <class Function>
  auto resume(Function function) {
    return lifetime_.guard([this, function = std::move(function)](auto&&... args) mutable {
      if (!overtaken()) function(std::forward<decltype(args)>(args)...);
    });
  }

  void proceed();
  void begin_rewriting();
  bool output_is_complete() const;
  void open_output();
  void read();
  Result<Inputs> inputs_in(const Result<Records>& records);
  void learn(Inputs inputs);
  void rewrite(Inputs inputs);
  void sync_output();
  void swap_in_output();
  void finish();
  void give_up(const Error& error);

  World& world_;
  Log& log_;
  Plan plan_;
  ProducerStates producers_;  // As of the plan's end. A truncation could undo anything later.
  Callback<bool> done_;
  std::weak_ptr<char> permit_;
  std::shared_ptr<BatchFilter> filter_;  // A job that has it may outlive this.

  Offset next_;    // To be read.
  Offset mapped_;  // The keys below it are known. None until the rewriting begins.
  std::optional<SegmentWriter> output_;
  uint64_t bytes_before_ = 0;
  uint64_t bytes_after_ = 0;
  Lifetime lifetime_;
};

}  // namespace highwater::storage
