#pragma once

// Bounds the bytes that a leader has appended for acks=all and not yet committed. Without a bound,
// a producer with many requests in flight outruns the followers until they drop out of the ISR. Its
// writes then fail after they were appended, and it sends them again.

#include <deque>

#include "base/ids.h"

namespace highwater {

// One for each broker, since its partitions share the links to their followers.
struct WriteWindowLimits {
  size_t partition_bytes = 0;
  size_t broker_bytes = 0;
  size_t used_by_broker = 0;
};

class WriteWindow {
 public:
  explicit WriteWindow(WriteWindowLimits& limits) : limits_(limits) {}
  WriteWindow(const WriteWindow&) = delete;
  WriteWindow& operator=(const WriteWindow&) = delete;
  ~WriteWindow() { limits_.used_by_broker -= used_; }

  // A partition may always have one write on its way, so it waits only for its own followers.
  bool has_room() const {
    return used_ == 0 ||
           (used_ < limits_.partition_bytes && limits_.used_by_broker < limits_.broker_bytes);
  }

  void add(Offset end, size_t bytes) {
    writes_.push_back({end, bytes});
    used_ += bytes;
    limits_.used_by_broker += bytes;
  }

  void release_below(Offset offset) {
    for (; !writes_.empty() && writes_.front().end <= offset; writes_.pop_front()) {
      used_ -= writes_.front().bytes;
      limits_.used_by_broker -= writes_.front().bytes;
    }
  }

 private:
  struct Write {
    Offset end;
    size_t bytes;
  };

  WriteWindowLimits& limits_;
  std::deque<Write> writes_;
  size_t used_ = 0;
};

}  // namespace highwater
