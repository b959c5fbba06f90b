#include "storage/segment.h"

#include <algorithm>

#include "base/check.h"

namespace highwater::storage {
namespace {

constexpr size_t kMaxStretches = 16'384;
constexpr size_t kMaxRecent = 128;
constexpr int32_t kMaxIndexInterval = 1 << 20;  // Each read checks its first stretch whole.

}  // namespace

Place Segment::end_of_stretch(size_t stretch) const {
  return stretch + 1 < stretches_.size() ? stretches_[stretch + 1].start : end_;
}

size_t Segment::stretch_holding(Offset offset) const {
  const auto later = std::ranges::partition_point(
      stretches_, [&](const Stretch& stretch) { return stretch.start.offset <= offset; });
  CHECK(later != stretches_.begin());
  return static_cast<size_t>(later - stretches_.begin()) - 1;
}

WallTime Segment::time_of(const kafka::BatchHeader& header, WallTime now) {
  return header.max_timestamp < WallTime() ? now : header.max_timestamp;
}

WallTime Segment::latest_time() const {
  return max_timestamp_ < WallTime() ? added_at_ : max_timestamp_;
}

Place Segment::floor(Offset offset, uint64_t position) const {
  const auto within = [&](Place place) {
    return place.offset <= offset && place.position <= position;
  };
  if (within(end_)) return end_;
  if (!recent_.empty() && within(recent_.front())) {
    return *std::prev(std::ranges::partition_point(recent_, within));
  }
  const auto later = std::ranges::partition_point(stretches_, within, &Stretch::start);
  CHECK(later != stretches_.begin());
  return std::prev(later)->start;
}

Place Segment::ceiling(Offset offset) const {
  const Place below = floor(offset);
  if (below.offset == offset || offset >= end_.offset) return below;
  return end_of_stretch(stretch_holding(offset));
}

void Segment::add(const kafka::BatchHeader& header, WallTime now, int32_t index_interval) {
  if (stretches_.empty()) first_time_ = time_of(header, now);
  if (stretches_.size() >= kMaxStretches) halve_index();
  const uint64_t interval = std::max(
      least_interval_, static_cast<uint64_t>(std::clamp(index_interval, 0, kMaxIndexInterval)));
  if (stretches_.empty() || size() - stretches_.back().start.position >= interval) {
    stretches_.push_back({end_, header.max_timestamp});
  }
  stretches_.back().max_timestamp = std::max(stretches_.back().max_timestamp, header.max_timestamp);
  max_timestamp_ = std::max(max_timestamp_, header.max_timestamp);
  added_at_ = now;

  if (recent_.size() == kMaxRecent) recent_.erase(recent_.begin(), recent_.end() - kMaxRecent / 2);
  recent_.push_back(end_);
  end_ = end_.after(header);
}

void Segment::halve_index() {
  std::vector<Stretch> merged;
  for (size_t i = 0; i < stretches_.size(); ++i) {
    if (i % 2 == 0) merged.push_back(stretches_[i]);
    merged.back().max_timestamp =
        std::max(merged.back().max_timestamp, stretches_[i].max_timestamp);
  }
  stretches_ = std::move(merged);
  least_interval_ = size() / stretches_.size();
}

void Segment::rewind(Offset offset) {
  if (offset >= end_.offset || stretches_.empty()) return;
  const size_t kept = stretch_holding(std::max(offset, base_));
  end_ = stretches_[kept].start;
  stretches_.resize(kept);
  recent_.clear();
  max_timestamp_ = WallTime::min();
  for (const Stretch& stretch : stretches_) {
    max_timestamp_ = std::max(max_timestamp_, stretch.max_timestamp);
  }
}

Words Segment::encode_index() const {
  Words words{kFormatVersion};
  put(words, end_.offset, static_cast<int64_t>(size()), first_time_, added_at_);
  aborted.write(words);
  for (const auto& [start, max_timestamp] : stretches_) {
    put(words, start.offset, static_cast<int64_t>(start.position), max_timestamp);
  }
  return words;
}

void Segment::load_index(Words words, Offset limit) {
  WordReader reader(std::move(words));
  const auto place = [&](Place low, Place high) {
    return Place{Offset(reader.between(low.offset.value, high.offset.value)),
                 static_cast<uint64_t>(reader.between(static_cast<int64_t>(low.position),
                                                      static_cast<int64_t>(high.position)))};
  };
  Segment loaded(base_);
  loaded.file_size = file_size;
  loaded.end_ = place(end_, {limit, file_size});
  loaded.first_time_ = reader.time();
  loaded.added_at_ = reader.time();
  loaded.aborted = AbortedIndex::read(reader);
  for (Place low = end_, high = end_; reader.more(); high = loaded.end_) {
    const Stretch stretch{low = place(low, high), reader.time()};
    loaded.stretches_.push_back(stretch);
    loaded.max_timestamp_ = std::max(loaded.max_timestamp_, stretch.max_timestamp);
  }
  loaded.saved_end = loaded.end_.offset;
  if (reader.finished() && !loaded.stretches_.empty()) *this = std::move(loaded);
}

}  // namespace highwater::storage
