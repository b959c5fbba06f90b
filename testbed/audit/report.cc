#include "testbed/audit/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/setting_text.h"
#include "base/table.h"

namespace highwater::audit {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMaxFindingsInText = 12;
constexpr size_t kMaxFaultsInText = 40;

Json or_null(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }
Json or_null(int64_t number) { return number >= 0 ? Json(number) : Json(); }
Json or_null(std::optional<ledger::Time> time) {
  return time ? Json(time->time_since_epoch() / 1ms) : Json();
}

Json finding_document(const Finding& finding) {
  Json examples = Json::array();
  for (const Example& example : finding.examples) {
    examples.push_back({{"id", or_null(example.id)},
                        {"offset", or_null(example.offset.value)},
                        {"key", or_null(example.key)},
                        {"value", or_null(example.value)}});
  }
  return {{"kind", name_of(finding.kind)},
          {"stage", finding.stage},
          {"certainty", finding.certain ? "certain" : "suspected"},
          {"fails", finding.fails},
          {"topic", finding.partition.topic},
          {"partition", or_null(finding.partition.index.value)},
          {"group", or_null(finding.group)},
          {"count", finding.count},
          {"examples", examples},
          {"fault", or_null(finding.fault)},
          {"cause", finding.cause},
          {"advice", finding.advice},
          {"time_ms", or_null(finding.time)}};
}

std::string example_text(const Example& example) {
  const auto& name = example.id ? example.id : example.value ? example.value : example.key;
  const std::string place = example.offset.valid() ? fmt::format("at {}", example.offset) : "";
  return std::string(trimmed(fmt::format("{} {}", name ? in_quotes(*name) : "", place)));
}

// What users wrote cannot steer a terminal or break a line.
std::string printable(std::string_view text) {
  const std::string escaped = fmt::format("{:?}", text);
  std::string plain;
  for (size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) ++i;
    plain += escaped[i];
  }
  return plain;
}

std::string finding_text(const Finding& finding) {
  const PartitionName& where = finding.partition;
  std::string text = fmt::format(
      "{} {} {}{} in {}{}{}, at the {}\n", finding.fails ? "FAIL" : "note", finding.count,
      name_of(finding.kind), finding.certain ? "" : " (suspected)", printable(where.topic),
      where.index.valid() ? fmt::format("/{}", where.index) : "",
      finding.group ? " by group " + in_quotes(*finding.group) : "", finding.stage);
  if (finding.fault) text += fmt::format("     Fault:  {}\n", printable(*finding.fault));
  text +=
      fmt::format("     Cause:  {}\n     Advice: {}\n", printable(finding.cause), finding.advice);
  std::vector<std::string> examples(finding.examples.size());
  std::ranges::transform(finding.examples, examples.begin(), example_text);
  return text +
         fmt::format("     Such as {}\n", printable(fmt::format("{}", fmt::join(examples, ", "))));
}

std::string faults_text(const std::vector<FaultRecord>& faults) {
  if (faults.empty()) return "No fault was injected.\n";
  Table table{{"AT", "FAULT", "NODES", "REQUESTS AFFECTED"}};
  const size_t left_out = faults.size() - std::min(faults.size(), kMaxFaultsInText);
  for (size_t i = left_out; i < faults.size(); ++i) {
    const std::chrono::duration<double> since = faults[i].began - faults.front().began;
    table.push_back({fmt::format("{:.1f}s", since.count()), printable(faults[i].words),
                     list_cell(faults[i].nodes), std::to_string(faults[i].requests_affected)});
  }
  return (left_out > 0 ? fmt::format("After {} earlier faults:\n", left_out) : "") +
         table_text(table);
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&' || letter == '"';
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

std::string lines_of(std::string_view label, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += fmt::format("{}{}\n", label, printable(line));
  return text;
}

}  // namespace

Result<Kind> parse_kind(std::string_view name) {
  std::string word = lower_case(name);
  std::ranges::replace(word, '-', '_');
  const auto* found = std::ranges::find(kKindNames, word);
  if (found != kKindNames.end()) return static_cast<Kind>(found - kKindNames.begin());
  return fail("{} is none of {}", in_quotes(name), fmt::join(kKindNames, ", "));
}

int64_t Report::count(Kind kind) const {
  int64_t sum = 0;
  for (const Finding& finding : findings) sum += finding.kind == kind ? finding.count : 0;
  return sum;
}

std::string_view Report::verdict() const {
  if (!failures.empty() || std::ranges::any_of(findings, &Finding::fails)) return "failed";
  return doubts.empty() ? "ok" : "inconclusive";
}

Json report_document(const Report& report) {
  Json document{{"verdict", report.verdict()}, {"acknowledged", report.acknowledged}};
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    document[kKindNames[kind]] = report.count(static_cast<Kind>(kind));
  }
  document["not_checked"] = report.not_checked;
  document["notes"] = report.notes;
  document["doubts"] = report.doubts;
  document["failures"] = report.failures;
  document["faults"] = Json::array();
  for (const FaultRecord& fault : report.faults) {
    Json nodes = Json::array();
    for (const NodeId node : fault.nodes) nodes.push_back(node.value);
    document["faults"].push_back({{"id", fault.id},
                                  {"fault", fault.words},
                                  {"nodes", nodes},
                                  {"requests_affected", fault.requests_affected},
                                  {"began_ms", or_null(fault.began)},
                                  {"ended_ms", or_null(fault.ended)}});
  }
  document["findings"] = Json::array();
  for (const Finding& finding : report.findings) {
    document["findings"].push_back(finding_document(finding));
  }
  return document;
}

std::string report_text(const Report& report) {
  std::string text = faults_text(report.faults) + "\n";
  const size_t shown = std::min(report.findings.size(), kMaxFindingsInText);
  for (size_t i = 0; i < shown; ++i) text += finding_text(report.findings[i]) + "\n";
  if (shown < report.findings.size()) {
    text += fmt::format("--json has {} more findings.\n\n", report.findings.size() - shown);
  }
  Table counts{{"acknowledged"}, {std::to_string(report.acknowledged)}};
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    counts[0].emplace_back(kKindNames[kind]);
    counts[1].push_back(std::to_string(report.count(static_cast<Kind>(kind))));
  }
  return fmt::format("{}{}\n{}{}{}Verdict: {}\n", text, table_text(counts),
                     lines_of("Not checked: ", report.notes), lines_of("In doubt: ", report.doubts),
                     lines_of("Failed: ", report.failures), report.verdict());
}

std::string report_junit(const Report& report) {
  std::string cases;
  int failures = 0;
  const auto add_case = [&](std::string_view name, std::string_view tag, const std::string& text) {
    cases += fmt::format(R"(  <testcase classname="highwater" name="{}">)", name);
    const std::string message =
        tag == "system-out"
            ? ""
            : fmt::format(R"( message="{}")", xml_text(text.substr(0, text.find('\n'))));
    if (!text.empty()) cases += fmt::format("<{0}{1}>{2}</{0}>", tag, message, xml_text(text));
    cases += "</testcase>\n";
    failures += tag == "failure" && !text.empty() ? 1 : 0;
  };
  for (const std::string_view name : kKindNames) {
    std::string text;
    bool fails = false;
    for (const Finding& finding : report.findings) {
      if (name_of(finding.kind) != name) continue;
      text += finding_text(finding);
      fails = fails || finding.fails;
    }
    add_case(name, fails ? "failure" : "system-out", text);
  }
  add_case("application", "failure", lines_of("", report.failures));
  add_case("conclusive", "error", lines_of("", report.doubts));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"highwater\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuite>\n",
      kKindNames.size() + 2, failures, report.doubts.empty() ? 0 : 1, cases);
}

}  // namespace highwater::audit
