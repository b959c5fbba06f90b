#include "testbed/loadgen/results.h"

#include <algorithm>

namespace highwater::loadgen {
namespace {

constexpr double kNearlyAllOfACore = 0.9;
constexpr double kWideSpread = 0.25;
constexpr double kShortOfRate = 0.95;
constexpr double kFewRecords = 10;  // So many may just miss the end of a short run.

void add_cautions(const VariantResult& result, bool has_fault, std::vector<std::string>& cautions) {
  const auto note = [&](const std::string& text) {
    cautions.push_back(fmt::format("{}: {}", result.variant.name, text));
  };
  const Spread rate = result.spread(&BenchRun::records_per_second).value();
  if (!result.met_its_rate()) {
    note(fmt::format("it fell short of {} records/s, so its latencies grow with --duration",
                     result.variant.workload.rate.value_or(0)));
  }
  const double read = result.spread(&BenchRun::reads_per_second).value().median;
  if (!has_fault && result.read_meanwhile() && read + kFewRecords < kShortOfRate * rate.median) {
    note(
        fmt::format("a consumer could read only {:.0f}% as fast, so the followers or the consumer "
                    "were falling behind",
                    100 * read / rate.median));
  }
  if (const int64_t unsent = result.total(&Measurements::unsent); unsent > 0) {
    note(fmt::format("{} records were never sent; they count with the time that they had waited",
                     unsent));
  }
  if (!has_fault && rate.max - rate.min > kWideSpread * rate.median) {
    note("its runs differ by more than a quarter; try a longer --warmup or a quieter machine");
  }
  if (result.spread(&BenchRun::own_cores).value().median > kNearlyAllOfACore) {
    note(
        "the benchmark's one thread was nearly always busy, so the cluster may be able to do more");
  }
  if (const int64_t unchecked = result.findings().unchecked; unchecked > 0) {
    note(
        fmt::format("retention deleted {} records before they were read back, so only their number "
                    "was checked; "
                    "--set retention.bytes=-1 keeps them all",
                    unchecked));
  }
  const auto failing = std::ranges::find_if(
      result.runs, [](const BenchRun& run) { return run.measurements.failed > 0; });
  if (failing != result.runs.end()) {
    note(fmt::format("{} records failed, the first with: {}", result.total(&Measurements::failed),
                     failing->measurements.first_failure));
  }
}

}  // namespace

double BenchRun::records_per_second() const {
  return static_cast<double>(measurements.acknowledged) /
         seconds_of(measurements.to - measurements.from);
}

double BenchRun::reads_per_second() const {
  return static_cast<double>(measurements.read) / seconds_of(measurements.to - measurements.from);
}

double BenchRun::mb_per_second() const {
  return records_per_second() * static_cast<double>(record_bytes) / 1e6;
}

std::optional<double> BenchRun::cpu_seconds_per_gb() const {
  if (!usage.node_cpu_seconds || usage.seconds == 0 || measurements.acknowledged == 0)
    return std::nullopt;
  return *usage.node_cpu_seconds / usage.seconds / (mb_per_second() / 1000);
}

std::optional<double> BenchRun::broker_memory_mb() const {
  if (!usage.broker_bytes) return std::nullopt;
  return static_cast<double>(*usage.broker_bytes) / 1e6;
}

double BenchRun::own_cores() const {
  return usage.seconds > 0 ? usage.own_cpu_seconds / usage.seconds : 0;
}

std::optional<Spread> VariantResult::spread(const Figure& figure) const {
  std::vector<double> values;
  for (const BenchRun& run : runs) {
    if (const auto value = figure(run)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return Spread{median, values.front(), values.back()};
}

std::optional<Spread> VariantResult::latency_ms(LatencyHistogram Measurements::* which,
                                                double percent) const {
  return spread([&](const BenchRun& run) -> std::optional<double> {
    const LatencyHistogram& histogram = run.measurements.*which;
    if (histogram.count() == 0) return std::nullopt;
    return millis_of(histogram.percentile(percent));
  });
}

LatencyHistogram VariantResult::pooled(LatencyHistogram Measurements::* which) const {
  LatencyHistogram all;
  for (const BenchRun& run : runs) all.add(run.measurements.*which);
  return all;
}

ReadBackCounts VariantResult::findings() const {
  ReadBackCounts all;
  for (const BenchRun& run : runs) all.add(run.findings);
  return all;
}

bool VariantResult::met_its_rate() const {
  const double wanted = static_cast<double>(variant.workload.rate.value_or(0));
  const Spread rate = spread(&BenchRun::records_per_second).value_or(Spread());
  return rate.median + kFewRecords >= kShortOfRate * wanted;
}

int64_t VariantResult::total(int64_t Measurements::* count) const {
  int64_t sum = 0;
  for (const BenchRun& run : runs) sum += run.measurements.*count;
  return sum;
}

Duration VariantResult::longest_pause() const {
  Duration longest{};
  for (const BenchRun& run : runs) longest = std::max(longest, run.measurements.longest_pause);
  return longest;
}

bool Results::any_read_meanwhile() const {
  return std::ranges::any_of(variants, &VariantResult::read_meanwhile);
}

std::vector<std::string> Results::cautions() const {
  std::vector<std::string> found;
  for (const VariantResult& result : variants) add_cautions(result, !fault.empty(), found);
  return found;
}

std::optional<std::string> Results::breach() const {
  for (const VariantResult& result : variants) {
    const ReadBackCounts found = result.findings();
    const std::string& name = result.variant.name;
    if (found.damaged > 0) return fmt::format("{}: {} records were damaged", name, found.damaged);
    if (!fault.empty()) continue;  // What a fault costs is a result.
    if (found.lost > 0) return fmt::format("{}: {} records were lost", name, found.lost);
    if (result.variant.workload.producer.idempotent && found.duplicated + found.reordered > 0) {
      return fmt::format("{}: despite idempotence, {} records were duplicated and {} reordered",
                         name, found.duplicated, found.reordered);
    }
  }
  return std::nullopt;
}

}  // namespace highwater::loadgen
