// What the producer state says to readers and to those who end transactions.

#include <algorithm>

#include "storage/log.h"

namespace highwater::storage {

Offset Log::last_stable_offset() const {
  return std::max(start_, summary_.producers.stable_below(high_watermark_));
}

std::vector<AbortedTransaction> Log::aborted_between(Offset from, Offset to) const {
  std::vector<AbortedTransaction> found;
  auto segment = std::ranges::partition_point(
      segments_, [&](const Segment& earlier) { return earlier.end().offset <= from; });
  while (segment != segments_.end() && segment->aborted.collect(from, to, found)) ++segment;
  return found;
}

}  // namespace highwater::storage
