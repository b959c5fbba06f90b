#pragma once

// The batches that a leader appended last, in the buffers that they arrived in, so that followers
// and consumers which keep up are served without touching the log.

#include <deque>

#include "proto/kafka/batch.h"

namespace highwater {

class TailCache {
 public:
  // All of a broker's caches share one bound. They count the whole of each buffer that they keep
  // alive, which may be a request with much else in it.
  explicit TailCache(size_t& cached_bytes) : cached_bytes_(cached_bytes) {}
  TailCache(const TailCache&) = delete;
  TailCache& operator=(const TailCache&) = delete;
  ~TailCache();

  void add(const kafka::Batch& batch);
  void drop_below(Offset offset);
  void on_committed(Offset from, Offset to);

  // Whole batches from exactly this offset, and at least one. Empty if that one is not here.
  Chain read(Offset from, size_t max_bytes) const;

  // Exactly these offsets, if they are whole batches, are here and fit. Otherwise empty.
  Chain read_all(Offset from, Offset to, size_t max_bytes) const;

 private:
  struct Entry {
    Offset base;
    Offset end;
    Bytes bytes;
  };

  void drop_first();

  size_t& cached_bytes_;
  std::deque<Entry> entries_;
};

}  // namespace highwater
