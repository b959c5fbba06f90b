#include "testbed/loadgen/summary.h"

#include <array>
#include <cmath>
#include <ranges>

#include "testbed/live/cluster/document.h"

namespace highwater::loadgen {
namespace {

struct Percentile {
  std::string_view label;
  std::string_view key;
  double percent;
};

constexpr auto kPercentiles = std::to_array<Percentile>({{"p50", "p50_ms", 50},
                                                         {"p90", "p90_ms", 90},
                                                         {"p99", "p99_ms", 99},
                                                         {"p99.9", "p999_ms", 99.9}});

std::string count_text(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string highest_cell(const std::optional<Spread>& spread) {
  return spread ? figure_text(spread->max) : "-";
}

Table speed_table(const Results& results) {
  Table table{{"", "records/s", "MB/s", "CPU s/GB", "broker MB", "longest pause ms"}};
  for (const VariantResult& result : results.variants) {
    table.push_back({result.variant.name, spread_text(result.spread(&BenchRun::records_per_second)),
                     spread_text(result.spread(&BenchRun::mb_per_second)),
                     spread_text(result.spread(&BenchRun::cpu_seconds_per_gb)),
                     highest_cell(result.spread(&BenchRun::broker_memory_mb)),
                     spread_text(result.spread(&BenchRun::longest_pause_ms))});
  }
  return table;
}

Table latency_table(const Results& results, LatencyHistogram Measurements::* which) {
  Table table{{""}};
  for (const Percentile& each : kPercentiles) table.front().emplace_back(each.label);
  table.front().emplace_back("max");
  for (const VariantResult& result : results.variants) {
    auto& row = table.emplace_back(1, result.variant.name);
    for (const Percentile& each : kPercentiles) {
      row.push_back(spread_text(result.latency_ms(which, each.percent)));
    }
    row.push_back(highest_cell(result.latency_ms(which, 100)));
  }
  return table;
}

Table read_back_table(const Results& results) {
  Table table{{"", "acknowledged", "lost", "duplicated", "reordered", "unchecked", "failed"}};
  for (const VariantResult& result : results.variants) {
    const ReadBackCounts found = result.findings();
    table.push_back({result.variant.name, count_text(found.acknowledged), count_text(found.lost),
                     count_text(found.duplicated), count_text(found.reordered),
                     count_text(found.unchecked), count_text(result.total(&Measurements::failed))});
  }
  return table;
}

struct Difference {
  std::string_view label;
  std::string_view key;
  std::optional<double> ratio;         // Of the medians. None if the first is zero.
  std::optional<bool> ranges_overlap;  // One run has no range.
};

std::vector<Difference> differences(const VariantResult& first, const VariantResult& other) {
  std::vector<Difference> found;
  const auto compare = [&](std::string_view label, std::string_view key, const auto& spread_of) {
    const std::optional<Spread> from = spread_of(first);
    const std::optional<Spread> to = spread_of(other);
    if (!from || !to) return;
    Difference& difference = found.emplace_back(Difference{.label = label, .key = key});
    if (from->median > 0) difference.ratio = to->median / from->median;
    if (first.runs.size() > 1 && other.runs.size() > 1)
      difference.ranges_overlap = from->min <= to->max && to->min <= from->max;
  };
  const auto figure = [](const VariantResult::Figure& which) {
    return [which](const VariantResult& result) { return result.spread(which); };
  };
  const auto latency = [](LatencyHistogram Measurements::* which, double percent) {
    return [=](const VariantResult& result) { return result.latency_ms(which, percent); };
  };
  compare("records/s", "records_per_second", figure(&BenchRun::records_per_second));
  compare("p50 until acknowledged", "p50_ms", latency(&Measurements::acknowledgement, 50));
  compare("p99 until acknowledged", "p99_ms", latency(&Measurements::acknowledgement, 99));
  compare("p50 until read", "end_to_end_p50_ms", latency(&Measurements::end_to_end, 50));
  compare("CPU s/GB", "cpu_seconds_per_gb", figure(&BenchRun::cpu_seconds_per_gb));
  compare("longest pause", "longest_pause_ms", figure(&BenchRun::longest_pause_ms));
  return found;
}

std::string change_text(std::optional<double> ratio) {
  if (!ratio) return "-";
  if (*ratio >= 2) return figure_text(*ratio) + " times";
  return fmt::format("{:+.1f}%", 100 * (*ratio - 1));
}

// A part of the workload in words, unless the variants differ in it.
void add_if_shared(const Results& results, std::vector<std::string>& parts,
                   const std::function<std::string(const Variant&)>& describe) {
  const std::string first = describe(results.variants.front().variant);
  const auto agrees = [&](const VariantResult& each) { return describe(each.variant) == first; };
  if (!first.empty() && std::ranges::all_of(results.variants, agrees)) parts.push_back(first);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::vector<std::string> shared_workload(const Results& results) {
  std::vector<std::string> parts;
  const auto add = [&](const auto& describe) { add_if_shared(results, parts, describe); };
  add([](const Variant& each) { return counted(each.workload.producers, "producer"); });
  add([](const Variant& each) { return counted(each.workload.partitions, "partition"); });
  add([](const Variant& each) { return each.replicas ? counted(*each.replicas, "replica") : ""; });
  add([](const Variant& each) {
    return "records of " + counted(static_cast<int64_t>(each.workload.record_bytes), "byte");
  });
  add([](const Variant& each) {
    return "batches of up to " + counted(each.workload.producer.batch_size, "byte");
  });
  add([](const Variant& each) {
    return counted(each.workload.producer.max_in_flight, "request") + " in flight each";
  });
  add([](const Variant& each) {
    const int64_t records = each.workload.transaction_records;
    return records > 0 ? "transactions of " + counted(records, "record") : "";
  });
  add([](const Variant& each) {
    const auto rate = each.workload.rate;
    return rate ? counted(*rate, "record") + " a second" : "at full speed";
  });
  add([](const Variant& each) {
    return each.workload.reader == ReaderTiming::after ? "while nobody reads" : "";
  });
  add([](const Variant& each) {
    return each.rtt > 0s ? fmt::format("{:g} ms added to a round trip", millis_of(each.rtt)) : "";
  });
  return parts;
}

Document rounded(double figure) { return std::round(figure * 1e6) / 1e6; }

Document median_document(const std::optional<Spread>& spread) {
  return spread ? rounded(spread->median) : Document();
}

Document highest_document(const std::optional<Spread>& spread) {
  return spread ? rounded(spread->max) : Document();
}

Document latency_document(const VariantResult& result, LatencyHistogram Measurements::* which) {
  Document document;
  for (const Percentile& each : kPercentiles) {
    document[std::string(each.key)] = median_document(result.latency_ms(which, each.percent));
  }
  document["max_ms"] = highest_document(result.latency_ms(which, 100));
  return document;
}

Document figures_document(const VariantResult& result) {
  const auto median = [&](const VariantResult::Figure& figure) {
    return median_document(result.spread(figure));
  };
  const ReadBackCounts found = result.findings();
  Document document{{"records_per_second", median(&BenchRun::records_per_second)},
                    {"mb_per_second", median(&BenchRun::mb_per_second)}};
  document.update(latency_document(result, &Measurements::acknowledgement));
  document.update(
      Document{{"end_to_end", latency_document(result, &Measurements::end_to_end)},
               {"reads_per_second",
                result.read_meanwhile() ? median(&BenchRun::reads_per_second) : Document()},
               {"longest_pause_ms", millis_of(result.longest_pause())},
               {"acknowledged", found.acknowledged},
               {"lost", found.lost},
               {"duplicated", found.duplicated},
               {"reordered", found.reordered},
               {"damaged", found.damaged},
               {"unchecked", found.unchecked},
               {"failed", result.total(&Measurements::failed)},
               {"unsent", result.total(&Measurements::unsent)},
               {"cpu_seconds_per_gb", median(&BenchRun::cpu_seconds_per_gb)},
               {"broker_memory_mb", highest_document(result.spread(&BenchRun::broker_memory_mb))},
               {"benchmark_cores", median(&BenchRun::own_cores)}});
  return document;
}

Document differences_document(const VariantResult& first, const VariantResult& other) {
  Document document;
  for (const auto& [label, key, ratio, ranges_overlap] : differences(first, other)) {
    document[std::string(key)] = {
        {"ratio", ratio ? rounded(*ratio) : Document()},
        {"ranges_overlap", ranges_overlap ? Document(*ranges_overlap) : Document()}};
  }
  return document;
}

Document variant_document(const VariantResult& result) {
  const Variant& variant = result.variant;
  const BenchWorkload& workload = variant.workload;
  Document document{{"name", variant.name}};
  document.update(figures_document(result));
  document["workload"] = {{"record_bytes", workload.record_bytes},
                          {"rate", workload.rate ? Document(*workload.rate) : Document("max")},
                          {"partitions", workload.partitions},
                          {"producers", workload.producers},
                          {"transaction_size", workload.transaction_records},
                          {"reader", result.read_meanwhile() ? "during" : "after"},
                          {"rtt_ms", millis_of(variant.rtt)},
                          {"warmup_seconds", seconds_of(workload.warmup)},
                          {"duration_seconds", seconds_of(workload.duration)},
                          {"producer", variant.producer_settings},
                          {"topic", variant.topic_settings}};
  for (const BenchRun& run : result.runs)
    document["runs"].push_back(figures_document({variant, {run}}));
  return document;
}

}  // namespace

std::string figure_text(double figure) {
  if (figure >= 99.95 || figure == 0) return count_text(std::llround(figure));
  return fmt::format("{:.{}f}", figure, figure >= 9.995 ? 1 : figure >= 0.9995 ? 2 : 3);
}

std::string spread_text(const std::optional<Spread>& spread) {
  if (!spread) return "-";
  const std::string low = figure_text(spread->min);
  const std::string high = figure_text(spread->max);
  return low == high ? low : fmt::format("{} ({}-{})", figure_text(spread->median), low, high);
}

std::vector<TitledTable> differences_of(const Results& results) {
  std::vector<TitledTable> tables;
  const VariantResult& first = results.variants.front();
  for (const VariantResult& result : results.variants | std::views::drop(1)) {
    Table table{{"", "change", "ranges of the runs"}};
    for (const Difference& each : differences(first, result)) {
      const std::string_view ranges = !each.ranges_overlap   ? "unknown: use --repeat"
                                      : *each.ranges_overlap ? "overlap: this may be noise"
                                                             : "do not overlap";
      table.push_back({std::string(each.label), change_text(each.ratio), std::string(ranges)});
    }
    tables.push_back(
        {fmt::format("{} against {}", result.variant.name, first.variant.name), table});
  }
  return tables;
}

std::vector<std::string> method_of(const Results& results) {
  const VariantResult& first = results.variants.front();
  const BenchWorkload& workload = first.variant.workload;
  std::vector<std::string> sentences{
      fmt::format("On {}.", results.bench_cluster),
      fmt::format("Workload: {}.", fmt::join(shared_workload(results), ", ")),
      fmt::format("{}{} of {:g} s after {:g} s of warm-up{}.",
                  counted(std::ssize(first.runs), "run"),
                  results.variants.size() > 1 ? " of each variant, in turns," : "",
                  seconds_of(workload.duration), seconds_of(workload.warmup),
                  first.runs.size() > 1 ? "; figures are median (lowest-highest)" : "")};
  if (!std::ranges::all_of(results.variants, &VariantResult::read_meanwhile)) {
    sentences.emplace_back(
        "With the reader after the run, the contents and order of what retention has left are "
        "checked, and each partition's end offset against the records acknowledged.");
  }
  if (!results.fault.empty()) {
    sentences.push_back(fmt::format("Fault, {:.1f} s into each run: {}",
                                    seconds_of(workload.duration) * kFaultAt, results.fault));
  }
  return sentences;
}

std::vector<TitledTable> tables_of(const Results& results) {
  std::vector<TitledTable> tables{
      {"Throughput", speed_table(results)},
      {"Until acknowledged, ms", latency_table(results, &Measurements::acknowledgement)}};
  if (results.any_read_meanwhile()) {
    tables.push_back(
        {"Until read by a consumer, ms", latency_table(results, &Measurements::end_to_end)});
  }
  tables.push_back({"Read back, in all runs", read_back_table(results)});
  return tables;
}

std::string summary_text(const Results& results) {
  std::string text = fmt::format("{}\n", fmt::join(method_of(results), "\n"));
  for (const auto& tables : {tables_of(results), differences_of(results)}) {
    for (const auto& [title, table] : tables)
      text += fmt::format("\n{}\n{}", title, table_text(table));
  }
  const auto cautions = results.cautions();
  if (!cautions.empty()) text += fmt::format("\nNote: {}\n", fmt::join(cautions, "\nNote: "));
  return text;
}

std::string summary_json(const Results& results) {
  Document document{{"cluster", results.bench_cluster},
                    {"fault", results.fault.empty() ? Document() : Document(results.fault)},
                    {"notes", results.cautions()}};
  for (const VariantResult& result : results.variants) {
    Document variant = variant_document(result);
    const VariantResult& first = results.variants.front();
    variant["against_first"] = &result == &first ? Document() : differences_document(first, result);
    document["variants"].push_back(std::move(variant));
  }
  return document_text(document);
}

}  // namespace highwater::loadgen
