#include "testbed/audit/audit.h"

#include "base/setting_text.h"
#include "testbed/audit/findings.h"

namespace highwater::audit {
namespace {

// A check that met nothing must not pass for one that found nothing wrong.
void doubt_idle_options(const History& history, const Options& options, Report& report) {
  std::set<std::string> inputs;
  for (const IdList& list : options.processed) inputs.insert(list.topic);
  for (const Expectation& expectation : options.expect) inputs.insert(expectation.input);
  for (const std::string& input : inputs) {
    const auto topic = history.topics.find(input);
    if (topic != history.topics.end() && !topic->second.copies.empty()) continue;
    report.doubts.push_back(fmt::format("no record was sent to {}", in_quotes(input)));
  }

  std::vector<std::string> without_ids;
  bool has_ids = false;
  int64_t strangers = 0;
  for (const auto& [name, topic] : history.topics) {
    if (topic.copies.empty()) continue;
    std::ranges::any_of(topic.copies, is_id, &Copy::identity)
        ? void(has_ids = true)
        : without_ids.push_back(in_quotes(name));
    for (const Try& attempt : topic.tries) strangers += attempt.in_ledger ? 0 : attempt.count;
  }
  if (options.id && !without_ids.empty()) {
    (has_ids ? report.notes : report.doubts)
        .push_back(fmt::format("{}no record has an id at {} in {}",
                               has_ids ? "repeated ids, where " : "", options.id->text(),
                               fmt::join(without_ids, ", ")));
  }
  if (strangers > 0) {
    report.notes.push_back(
        fmt::format("how {} records were sent that the ledger lacks", strangers));
  }
}

void tell_what_is_not_checked(const Options& options, Report& report) {
  if (options.sent.empty()) {
    report.not_checked.emplace_back("producer");
    report.notes.emplace_back("what the application meant to send; give --id and --sent");
  }
  if (options.processed.empty() && options.expect.empty()) {
    report.not_checked.emplace_back("consumer");
    report.notes.emplace_back(
        "what it did with each record; give --id, and --processed or --expect");
  }
  if (!options.id)
    report.notes.emplace_back("whether it sent a record again as a new one; give --id");
}

}  // namespace

Result<Report> run_audit(Evidence evidence, const Options& options) {
  History history(evidence, options);
  TRY(history.read());
  for (const auto* lists : {&options.sent, &options.processed}) {
    for (const IdList& list : *lists) history.topics[list.topic].name = list.topic;
  }
  Report report{.doubts = evidence.doubts};
  if (evidence.ledger_has_gap) {
    report.doubts.emplace_back(
        "the ledger has a gap: a node ran with --no-audit, or could not write it");
  }
  for (std::string& doubt : settle_fates(history, evidence)) {
    if (std::ranges::count(report.doubts, doubt) == 0) report.doubts.push_back(std::move(doubt));
    report.unsettled = true;
  }
  for (const auto& [id, known] : history.faults)
    report.faults.push_back(static_cast<const FaultRecord&>(known));
  tell_what_is_not_checked(options, report);
  doubt_idle_options(history, options, report);

  Findings findings(history, options);
  TRY(check_producers(history, options, findings, report));
  TRY(check_consumers(history, evidence, options, findings, report));
  auto found = findings.finish();
  TRY(found);
  report.findings = std::move(*found);
  return report;
}

}  // namespace highwater::audit
