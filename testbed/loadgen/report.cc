#include "testbed/loadgen/report.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "testbed/loadgen/plot.h"
#include "testbed/loadgen/summary.h"

namespace highwater::loadgen {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Highwater benchmark</title>
<style>
:root { color-scheme: light dark; --ink: #1c2128; --paper: #fff; --faint: #dde1e6; --bad: #b3261e; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e3e7ec; --paper: #15191e; --faint: #343b44; --bad: #ff8a80; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 1100px; margin: 0 auto; padding: 1em; overflow-wrap: anywhere; }
h2 { font-size: 1.05em; margin: 1.6em 0 .5em; }
p { margin: .2em 0; }
.bad { color: var(--bad); font-weight: 600; }
.plots { display: grid; gap: 0 3em; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); }
section { min-width: 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: .25em .9em; text-align: right; border-bottom: 1px solid var(--faint); }
tr > :first-child { text-align: left; padding-left: 0; }
.key { margin-top: 1.2em; }
.key span { display: inline-block; margin-right: 1.5em; }
.key i { display: inline-block; width: 1.6em; margin-right: .4em; vertical-align: middle; border-top: 3px solid; }
.key .dashed { border-top-style: dashed; }
svg { width: 100%; font-size: 12px; }
@media (max-width: 640px) { svg { font-size: 14px; } table { font-size: 12px; } th, td { padding: .25em .4em; } }
text { fill: var(--ink); }
rect { fill: currentColor; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round; }
circle { fill: currentColor; stroke: currentColor; stroke-width: 1.8; }
.hollow { fill: var(--paper); }
.grid { stroke: var(--faint); }
.mark { stroke: var(--ink); stroke-width: 1.5; }
.dashed { stroke-dasharray: 5 4; }
.s0 { color: #2f7fd8; } .s1 { color: #e07b1a; } .s2 { color: #1f9e74; } .s3 { color: #c85aa6; }
.s4 { color: #8a6fe0; } .s5 { color: #a8931c; } .s6 { color: #dc4c4c; } .s7 { color: #7d8894; }
</style>
<h1>Highwater benchmark</h1>
)";

constexpr int kNinesShown = 4;
constexpr int kPointsPerNine = 20;

std::string section(std::string_view title, std::string_view body) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", html_text(title), body);
}

std::string table_html(const Table& table) {
  std::string html = R"(<div class="wide"><table>)";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      html += fmt::format("<{0}>{1}</{0}>", &row == &table.front() ? "th" : "td", html_text(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string bars_of(const Results& results, const VariantResult::Figure& figure) {
  BarChart chart;
  for (const VariantResult& result : results.variants) {
    chart.bars.push_back({result.variant.name, result.spread(figure).value_or(Spread())});
  }
  return chart.svg();
}

// Each step to the right leaves a tenth as many records slower.
std::string percentiles_of(const Results& results, LatencyHistogram Measurements::* which) {
  LineChart chart{
      .x_title = "share of records, in all runs",
      .y_title = "ms",
      .x_ticks =
          {{0, "0"}, {std::log10(2), "50%"}, {1, "90%"}, {2, "99%"}, {3, "99.9%"}, {4, "99.99%"}},
      .logarithmic = true};
  for (const VariantResult& result : results.variants) {
    auto& line = chart.lines.emplace_back(chart.lines.size(), result.variant.name);
    const LatencyHistogram histogram = result.pooled(which);
    for (int step = 0; step <= kNinesShown * kPointsPerNine; ++step) {
      const double nines = static_cast<double>(step) / kPointsPerNine;
      const double slower = std::pow(10, -nines);
      if (slower * static_cast<double>(histogram.count()) < 1) break;
      line.points.emplace_back(nines, millis_of(histogram.percentile(100 * (1 - slower))));
    }
  }
  return chart.svg();
}

using SliceFigure =
    std::function<std::optional<double>(const Measurements::Slice&, double seconds)>;

std::string timeline_of(const Results& results, LineChart chart, const SliceFigure& figure) {
  const double length = seconds_of(results.variants.front().variant.workload.duration);
  const double slice_seconds = length / Measurements::kSlices;
  chart.x_title = "seconds into the run; one line for each run";
  for (int fifth = 0; fifth <= 5; ++fifth) {
    chart.x_ticks.push_back({length * fifth / 5, fmt::format("{:g}", length * fifth / 5)});
  }
  if (!results.fault.empty()) chart.marker = {length * kFaultAt, "fault"};
  for (size_t series = 0; series < results.variants.size(); ++series) {
    for (const BenchRun& run : results.variants[series].runs) {
      auto& line = chart.lines.emplace_back(series, results.variants[series].variant.name);
      for (int slice = 0; slice < Measurements::kSlices; ++slice) {
        const auto value = figure(run.measurements.timeline[slice], slice_seconds);
        if (value) line.points.emplace_back((slice + 0.5) * slice_seconds, *value);
      }
    }
  }
  return chart.svg();
}

std::string plots_of(const Results& results) {
  const auto rate = [](const Measurements::Slice& slice, double seconds) {
    return static_cast<double>(slice.acknowledged) / seconds;
  };
  const auto worst = [](const Measurements::Slice& slice, double /*seconds*/) {
    return slice.acknowledged > 0 ? std::optional(millis_of(slice.worst_latency)) : std::nullopt;
  };
  return section("Records a second", bars_of(results, &BenchRun::records_per_second)) +
         section("Longest pause, ms", bars_of(results, &BenchRun::longest_pause_ms)) +
         section("Until acknowledged", percentiles_of(results, &Measurements::acknowledgement)) +
         (results.any_read_meanwhile() ? section("Until read by a consumer",
                                                 percentiles_of(results, &Measurements::end_to_end))
                                       : "") +
         section("Throughput over time", timeline_of(results, {.y_title = "records/s"}, rate)) +
         section("Slowest acknowledgement over time",
                 timeline_of(results, {.y_title = "ms", .logarithmic = true}, worst));
}

std::string key_of(const std::vector<std::string>& names) {
  std::string html = R"(<p class="key">)";
  for (size_t series = 0; series < names.size(); ++series) {
    if (names[series].empty()) continue;
    html += fmt::format(R"(<span><i class="{}"></i>{}</span>)", series_class(series),
                        html_text(names[series]));
  }
  return html + "</p>\n";
}

std::string grid_of(const std::string& sections) {
  return "<div class=\"plots\">\n" + sections + "</div>\n";
}

// Variants that differ only in their fixed rates, from the lowest rate up.
struct LoadCurve {
  std::string name;
  std::map<int64_t, const VariantResult*> by_rate;
};

std::vector<LoadCurve> load_curves_of(const Results& results) {
  std::vector<LoadCurve> curves;
  for (const VariantResult& result : results.variants) {
    const auto rate = result.variant.workload.rate;
    if (!rate) continue;
    const std::string& name = result.variant.name_without_rate;
    const auto found = std::ranges::find(curves, name, &LoadCurve::name);
    LoadCurve& curve = found == curves.end() ? curves.emplace_back(LoadCurve{name}) : *found;
    curve.by_rate[*rate] = &result;
  }
  std::erase_if(curves, [](const LoadCurve& curve) { return curve.by_rate.size() < 2; });
  return curves;
}

std::string latency_by_load(const std::vector<LoadCurve>& curves, double percent) {
  const auto& rates = curves.front().by_rate;  // Every curve has the same.
  LineChart chart{.x_title = "records/s offered; hollow if the cluster fell short of that",
                  .y_title = "ms until acknowledged",
                  .x_ticks = logarithmic_ticks(static_cast<double>(rates.begin()->first),
                                               static_cast<double>(rates.rbegin()->first)),
                  .logarithmic = true};
  for (const LoadCurve& curve : curves) {
    auto& line = chart.lines.emplace_back(chart.lines.size(), curve.name);
    for (const auto& [rate, result] : curve.by_rate) {
      const auto latency = result->latency_ms(&Measurements::acknowledgement, percent);
      if (!latency) continue;
      const auto [x, y] = line.points.emplace_back(std::log10(rate), latency->median);
      line.dots.push_back({x, y, !result->met_its_rate(),
                           fmt::format("{}: {} ms", result->variant.name, spread_text(latency))});
    }
  }
  return chart.svg();
}

std::string load_plots_of(const std::vector<LoadCurve>& curves) {
  std::vector<std::string> names(curves.size());
  std::ranges::transform(curves, names.begin(), &LoadCurve::name);
  return key_of(names) +
         grid_of(section("Median latency against offered load", latency_by_load(curves, 50)) +
                 section("p99 against offered load", latency_by_load(curves, 99)));
}

std::string differences_html(const Results& results) {
  std::string sections;
  for (const auto& [title, table] : differences_of(results))
    sections += section(title, table_html(table));
  return grid_of(sections);
}

}  // namespace

std::string report_html(const Results& results) {
  std::string html(kHead);
  for (const std::string& line : method_of(results)) html += "<p>" + html_text(line) + "</p>\n";
  if (const auto breach = results.breach())
    html += "<p class=\"bad\">" + html_text(*breach) + "</p>\n";
  const std::vector<LoadCurve> curves = load_curves_of(results);
  if (!curves.empty()) html += load_plots_of(curves);
  for (const std::string& line : results.cautions())
    html += "<p>Note: " + html_text(line) + "</p>\n";

  if (curves.empty()) html += differences_html(results);  // Curves show them better.

  std::vector<std::string> names;
  names.reserve(results.variants.size());
  for (const VariantResult& result : results.variants) names.push_back(result.variant.name);
  html += key_of(names) + grid_of(plots_of(results));
  for (const auto& [title, table] : tables_of(results)) html += section(title, table_html(table));
  return html + "</html>\n";
}

}  // namespace highwater::loadgen
