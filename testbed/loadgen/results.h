#pragma once

// What a benchmark measured, and the figures that follow from it.

#include <functional>
#include <vector>

#include "testbed/loadgen/measurements.h"
#include "testbed/loadgen/meter.h"
#include "testbed/loadgen/plan.h"
#include "testbed/loadgen/read_back.h"

namespace highwater::loadgen {

inline double seconds_of(Duration time) { return std::chrono::duration<double>(time).count(); }
inline double millis_of(Duration time) { return static_cast<double>(time.count()) / 1000; }

struct BenchRun {
  Measurements measurements;
  ReadBackCounts findings;
  Usage usage;
  size_t record_bytes = 0;

  double records_per_second() const;
  double reads_per_second() const;
  double mb_per_second() const;  // Of values, in millions of bytes.
  std::optional<double> cpu_seconds_per_gb() const;
  std::optional<double> broker_memory_mb() const;
  double own_cores() const;
  double longest_pause_ms() const { return millis_of(measurements.longest_pause); }
};

struct Spread {
  double median = 0;
  double min = 0;
  double max = 0;
};

struct VariantResult {
  using Figure = std::function<std::optional<double>(const BenchRun&)>;

  Variant variant;
  std::vector<BenchRun> runs;

  std::optional<Spread> spread(const Figure& figure) const;  // Of the runs that have it.
  std::optional<Spread> latency_ms(LatencyHistogram Measurements::* which, double percent) const;
  LatencyHistogram pooled(LatencyHistogram Measurements::* which) const;
  ReadBackCounts findings() const;
  bool met_its_rate() const;  // True at full speed.
  bool read_meanwhile() const { return variant.workload.reader == ReaderTiming::during; }
  int64_t total(int64_t Measurements::* count) const;
  Duration longest_pause() const;
};

struct Results {
  std::string bench_cluster;
  std::string fault;
  std::vector<VariantResult> variants;

  bool any_read_meanwhile() const;
  std::vector<std::string> cautions() const;  // Reasons to doubt or qualify the figures.
  std::optional<std::string> breach() const;  // What the read-back found that nothing excuses.
};

// How far into the measured time a fault strikes.
inline constexpr double kFaultAt = 1.0 / 3;

}  // namespace highwater::loadgen
