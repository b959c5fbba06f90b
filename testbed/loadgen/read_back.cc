#include "testbed/loadgen/read_back.h"

#include <algorithm>

namespace highwater::loadgen {
namespace {

constexpr size_t kMaxRecentRuns = 1 << 18;

}  // namespace

void ReadBackCounts::add(const ReadBackCounts& other) {
  acknowledged += other.acknowledged;
  lost += other.lost;
  unchecked += other.unchecked;
  duplicated += other.duplicated;
  reordered += other.reordered;
  damaged += other.damaged;
}

void ReadBack::on_acknowledged(int producer, int64_t serial) {
  producers_[producer].acknowledged.add(serial, serial + 1);
}

void ReadBack::on_read(PartitionIndex partition, Offset offset, int producer, int64_t serial) {
  if (producer >= std::ssize(producers_) || producer % std::ssize(partitions_) != partition.value) {
    return on_damaged();
  }
  std::deque<Run>& recent = partitions_[partition.value].recent;
  if (!recent.empty()) {
    Run& last = recent.back();
    if (producer == last.producer && offset == last.offset + last.count &&
        serial == last.serial + last.count) {
      ++last.count;
      return;
    }
  }
  recent.push_back({offset, producer, serial, 1});
  if (recent.size() <= kMaxRecentRuns) return;
  count(recent.front(), producers_, found_);
  recent.pop_front();
}

void ReadBack::on_truncated(PartitionIndex partition, Offset from) {
  partitions_[partition.value].truncated = true;
  std::deque<Run>& recent = partitions_[partition.value].recent;
  while (!recent.empty() && recent.back().offset >= from) recent.pop_back();
  if (!recent.empty()) {
    recent.back().count = std::min(recent.back().count, from - recent.back().offset);
  }
}

void ReadBack::on_skipped(PartitionIndex partition, int64_t offsets) {
  partitions_[partition.value].skipped += offsets;
}

void ReadBack::count(const Run& run, std::vector<Producer>& producers, ReadBackCounts& found) {
  Serials& read = producers[run.producer].read;
  const int64_t behind = std::clamp<int64_t>(read.end() - run.serial, 0, run.count);
  const int64_t repeated = read.add(run.serial, run.serial + run.count);
  found.duplicated += repeated;
  found.reordered += behind - repeated;
}

ReadBackCounts ReadBack::findings() const {
  ReadBackCounts found = found_;
  std::vector<Producer> producers = producers_;
  for (size_t index = 0; index < partitions_.size(); ++index) {
    const Partition& partition = partitions_[index];
    for (const Run& run : partition.recent) count(run, producers, found);
    int64_t missing = 0;
    int64_t failed = 0;
    for (size_t p = index; p < producers.size(); p += partitions_.size()) {
      found.acknowledged += producers[p].acknowledged.size();
      missing += producers[p].acknowledged.count_not_in(producers[p].read);
      failed += producers[p].failed;
    }
    // Each offset that was skipped can excuse one record, and no more.
    const int64_t excused = std::min(missing, partition.skipped);
    found.unchecked += excused;
    found.lost += missing - excused;
    if (offsets_ == OffsetsHold::only_records && !partition.truncated) {
      found.duplicated += std::max<int64_t>(partition.skipped - missing - failed, 0);
    }
  }
  return found;
}

}  // namespace highwater::loadgen
