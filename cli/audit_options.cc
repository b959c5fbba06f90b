#include "cli/audit_options.h"

#include <fstream>

#include "base/setting_text.h"
#include "testbed/control/evidence.h"
#include "testbed/watch/audit_replay.h"

namespace highwater::cli {
namespace {

Result<std::pair<std::string, std::string>> split_at_colon(std::string_view option,
                                                           std::string_view form,
                                                           const std::string& text) {
  const size_t colon = text.find(':');
  if (colon == 0 || colon == std::string::npos || colon + 1 == text.size()) {
    return fail("{}: expected {}, not {}", option, form, in_quotes(text));
  }
  return std::pair(text.substr(0, colon), text.substr(colon + 1));
}

Result<> add_id_files(std::string_view option, const std::vector<std::string>& given,
                      std::vector<audit::IdList>& lists) {
  for (const std::string& text : given) {
    const auto parts = split_at_colon(option, "TOPIC:FILE", text);
    TRY(parts);
    lists.push_back(control::id_file(parts->first, parts->second));
  }
  return {};
}

Result<> add_kinds(std::string_view option, const std::vector<std::string>& given,
                   std::set<audit::Kind>& kinds) {
  for (const std::string& list : given) {
    for (const std::string_view name : split_list(list)) {
      const auto kind = audit::parse_kind(name);
      if (!kind) return fail("{}: {}", option, kind.error().message);
      kinds.insert(*kind);
    }
  }
  return {};
}

}  // namespace

std::vector<Option> AuditOptions::options() {
  return {{"--id", "key|header:NAME|json:/PATH", &id_, "Where a record has its id"},
          {"--guarantee", "at-least-once|exactly-once", &guarantee_,
           "Whether duplicates fail (default: at-least-once)"},
          {"--sent", "TOPIC:FILE", &sent_, "The ids that the application believes it sent"},
          {"--expect", "IN:OUT[,OUT]...", &expect_,
           "Each id of a topic must reach one of these topics"},
          {"--processed", "TOPIC:FILE", &processed_,
           "One id for each side effect of that topic's records"},
          {"--fail-on", "KIND", &fail_on_, "Fail on these too, such as reordered"},
          {"--allow", "KIND", &allow_, "Do not fail on these, such as lost"},
          {"--junit", "FILE", &junit_, "Also write the result as JUnit XML"},
          replay.option(),
          json_option(json)};
}

Result<audit::Options> AuditOptions::parse() const {
  audit::Options options;
  if (!id_.empty()) {
    const auto rule = audit::IdRule::parse(id_);
    if (!rule) return fail("--id: {}", rule.error().message);
    options.id = *rule;
  } else if (!sent_.empty() || !expect_.empty() || !processed_.empty()) {
    return fail("--sent, --expect and --processed need --id, to say where a record has its id");
  }
  options.exactly_once = lower_case(guarantee_) == "exactly-once";
  if (!options.exactly_once && !guarantee_.empty() && lower_case(guarantee_) != "at-least-once") {
    return fail("--guarantee: expected at-least-once or exactly-once, not {}",
                in_quotes(guarantee_));
  }
  TRY(add_id_files("--sent", sent_, options.sent));
  TRY(add_id_files("--processed", processed_, options.processed));
  for (const std::string& text : expect_) {
    const auto parts = split_at_colon("--expect", "IN:OUT[,OUT]...", text);
    TRY(parts);
    const std::vector<std::string_view> outputs = split_list(parts->second);
    if (outputs.empty() || std::ranges::count(outputs, parts->first) > 0) {
      return fail("--expect: {} must name other topics as its outputs", in_quotes(text));
    }
    options.expect.push_back({parts->first, {outputs.begin(), outputs.end()}});
  }
  TRY(add_kinds("--fail-on", fail_on_, options.fail_on));
  TRY(add_kinds("--allow", allow_, options.allow));
  for (const audit::Kind kind : options.allow) {
    if (options.fail_on.contains(kind))
      return fail("--fail-on and --allow both name {}", name_of(kind));
  }
  TRY(replay.prepare());
  return options;
}

Result<> AuditOptions::write_replay(std::string title, const cluster::Layout& layout,
                                    const audit::Report& report,
                                    std::optional<std::string> recording) const {
  const Result<std::string> recorded =
      recording ? std::move(*recording) : watch::find_recording(layout);
  TRY(recorded);
  auto audited = watch::replay_of_audit(layout, *recorded, report);
  TRY(audited);
  audited->title = std::move(title);
  return replay.write({*audited});
}

int AuditOptions::publish(const audit::Report& report, const Document& more) const {
  Document document = audit::report_document(report);
  document.update(more);
  print(json ? document_text(document) : audit::report_text(report));
  if (!junit_.empty()) {
    std::error_code ignored;  // Writing the file tells.
    std::filesystem::create_directories(std::filesystem::path(junit_).parent_path(), ignored);
    if (!(std::ofstream(junit_) << audit::report_junit(report) << std::flush)) {
      return complain(kFailure, fmt::format("cannot write {}: {}", junit_, os::error_text()));
    }
  }
  return report.verdict() == "ok"       ? kSuccess
         : report.verdict() == "failed" ? kFailure
                                        : kInconclusive;
}

}  // namespace highwater::cli
