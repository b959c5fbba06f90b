#pragma once

// Compares what was acknowledged with what a consumer found in the log. Of records that retention
// took unread only the number is known, from their offsets, and that must agree too.

#include <deque>
#include <vector>

#include "base/ids.h"
#include "testbed/loadgen/serials.h"

namespace highwater::loadgen {

// Counts of records.
struct ReadBackCounts {
  int64_t acknowledged = 0;
  int64_t lost = 0;       // Acknowledged, and not in the log.
  int64_t unchecked = 0;  // Acknowledged, and perhaps among those that retention took unread.
  int64_t duplicated = 0;
  int64_t reordered = 0;  // Behind a later record of their producer.
  int64_t damaged = 0;    // Not as any producer wrote them.

  void add(const ReadBackCounts& other);
  bool operator==(const ReadBackCounts&) const = default;
};

enum class OffsetsHold : uint8_t { only_records, markers_too };

// Producer p writes to partition p modulo the number of partitions.
class ReadBack {
 public:
  ReadBack(int producers, int partitions, OffsetsHold offsets = OffsetsHold::only_records)
      : producers_(producers), partitions_(partitions), offsets_(offsets) {}

  void on_acknowledged(int producer, int64_t serial);
  void on_failed(int producer) { ++producers_[producer].failed; }
  void on_read(PartitionIndex partition, Offset offset, int producer, int64_t serial);
  void on_damaged() { ++found_.damaged; }

  void on_truncated(PartitionIndex partition, Offset from);    // What was read from there is gone.
  void on_skipped(PartitionIndex partition, int64_t offsets);  // Retention overtook the reader.

  ReadBackCounts findings() const;

 private:
  // Records of one producer whose offsets and serials both follow one another.
  struct Run {
    Offset offset;
    int producer = 0;
    int64_t serial = 0;
    int64_t count = 0;
  };
  struct Producer {
    Serials acknowledged;
    Serials read;
    int64_t failed = 0;
  };
  struct Partition {
    std::deque<Run> recent;  // Not counted yet, because a truncation may still take them.
    int64_t skipped = 0;
    bool truncated = false;  // Then some offsets may have been skipped twice.
  };

  static void count(const Run& run, std::vector<Producer>& producers, ReadBackCounts& found);

  std::vector<Producer> producers_;
  std::vector<Partition> partitions_;
  OffsetsHold offsets_;
  ReadBackCounts found_;
};

}  // namespace highwater::loadgen
