#include "testbed/ui/audit_verdict.h"

#include <algorithm>

#include "base/plural.h"

namespace highwater::ui {
namespace {

constexpr Duration kAtTheEnd = Duration::max();

std::string kind_words(audit::Kind kind) {
  std::string words(name_of(kind));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string example_words(const audit::Example& example) {
  const auto& name = example.id ? example.id : example.key ? example.key : example.value;
  return name.value_or(fmt::format("offset {}", example.offset));
}

Replay::Finding audited(const audit::Finding& finding, const RecordTrace& trace) {
  const ledger::Time origin = trace.origin();
  Replay::Finding shown{
      .time = finding.time ? *finding.time - origin : kAtTheEnd,
      .headline = fmt::format("{} {}{}", count_of(finding.count, "record"),
                              finding.certain ? "" : "probably ", kind_words(finding.kind)),
      .cause = finding.cause,
      .advice = finding.advice,
      .fails = finding.fails,
      .kind = std::string(name_of(finding.kind)),
      .group = finding.group.value_or(""),
      .trial = finding.trial.value_or(""),
      .count = finding.count};
  if (finding.partition.index.valid()) {
    shown.partition = finding.partition;
  } else {
    shown.headline += " in " + finding.partition.topic;
  }
  if (finding.with_acks_1) shown.headline += " with acks=1";
  if (finding.group) shown.headline += " by group " + *finding.group;
  for (const audit::Example& example : finding.examples) {
    shown.examples.push_back(example_words(example));
  }
  for (const audit::AffectedRecord& record : finding.records) {
    shown.records.push_back(
        {record.id.empty() ? trace.name_of_affected(record.identity) : record.id, record.epoch,
         record.offset, record.time.transform([&](ledger::Time time) { return time - origin; })});
  }
  return shown;
}

}  // namespace

void add_verdict(Replay& replay, const audit::Report& report, const RecordTrace& trace) {
  replay.trace = trace.json();
  replay.verdict = report.verdict() == "ok"       ? Replay::Verdict::ok
                   : report.verdict() == "failed" ? Replay::Verdict::failed
                                                  : Replay::Verdict::inconclusive;
  replay.outcome =
      fmt::format("{} acknowledged, {} lost", report.acknowledged, report.count(audit::Kind::lost));
  for (size_t number = 0; number < audit::kKindNames.size(); ++number) {
    const auto kind = static_cast<audit::Kind>(number);
    if (kind == audit::Kind::lost || report.count(kind) == 0) continue;
    replay.outcome += fmt::format(", {} {}", report.count(kind), kind_words(kind));
  }

  for (const audit::Finding& finding : report.findings)
    replay.findings.push_back(audited(finding, trace));
  for (const std::string& failure : report.failures) {
    replay.findings.push_back(
        {.time = kAtTheEnd, .headline = "A command failed", .cause = failure});
  }
  for (const std::string& doubt : report.doubts) {
    replay.findings.push_back(
        {.time = kAtTheEnd, .headline = "The verdict is in doubt", .cause = doubt, .fails = false});
  }
}

}  // namespace highwater::ui
