#include "testbed/lab/outcome.h"

#include "base/duration_text.h"
#include "broker/coordinators/internal_topics.h"
#include "testbed/audit/analysis/causes.h"
#include "testbed/audit/analysis/libraries.h"
#include "testbed/lab/course.h"
#include "testbed/lab/safeguard_text.h"
#include "testbed/lab/script_runner.h"
#include "testbed/ui/sim_recorder.h"
#include "testbed/ui/sim_report.h"

namespace highwater::lab {
namespace {

constexpr int kMostOfOneKind = 3;

audit::IdList orders_list(const std::string& topic, const auto& orders) {
  return {topic, [&orders](const audit::IdList::Visitor& visit) {
            for (const int order : orders) visit(order_id(order));
            return Result<>();
          }};
}

audit::Options audit_options(const ScriptRunner& runner) {
  const AppSettings& app = runner.setup().app;
  audit::Options options{.id = audit::IdRule::parse("json:/id").value(),
                         .exactly_once = app.unique};
  if (app.allow_lost) options.allow.insert(audit::Kind::lost);
  if (app.ordered) options.fail_on.insert(audit::Kind::reordered);
  if (runner.has_actor("producer")) options.sent = {orders_list(app.topic, runner.database().sent)};
  if (!runner.has_actor("consumer")) return options;
  if (app.output.empty()) {
    options.processed = {orders_list(app.topic, runner.database().effects)};
  } else {
    options.expect = {{app.topic, {app.output, kDeadLetters}}};
  }
  return options;
}

struct Anomaly {
  std::string detail;
  ui::Replay::Finding finding;  // Its kind names the anomaly.
};

std::optional<Anomaly> half_transaction(const ScriptRunner& runner, Duration end) {
  const AppSettings& app = runner.setup().app;
  auto seen = runner.database().seen;
  for (const int order : seen[app.topic]) {
    if (app.also_write.empty() || seen[app.also_write].contains(order)) continue;
    const std::string detail = fmt::format("The consumer saw {} in {}, and never in {}.",
                                           order_id(order), app.topic, app.also_write);
    return Anomaly{detail,
                   {.time = end,
                    .headline = "Half of an order was consumed",
                    .cause = detail,
                    .kind = "half_transaction",
                    .count = 1,
                    .records = {{order_id(order)}}}};
  }
  return std::nullopt;
}

// What only the application or the simulator can see.
std::optional<Anomaly> anomaly_beyond_audit(ScriptRunner& runner) {
  const Duration end = runner.cluster().scheduler.now().time_since_epoch();
  if (auto half = half_transaction(runner, end)) return half;
  if (runner.cluster().checker.any_transaction_open()) {
    return Anomaly{"A transaction never ends, so read_committed consumers wait at it for ever.",
                   {.time = end,
                    .headline = "A transaction never ends",
                    .cause = "read_committed consumers wait at the last stable offset for ever.",
                    .kind = "hanging_transaction"}};
  }
  const AppDatabase& database = runner.database();
  if (const Millis limit = runner.setup().app.max_pause;
      limit > 0ms && database.longest_pause > limit) {
    const std::string pause = duration_text(std::chrono::floor<Millis>(database.longest_pause));
    return Anomaly{fmt::format("A healthy consumer did nothing for {}.", pause),
                   {.time = (database.longest_pause_began + limit).time_since_epoch(),
                    .headline = fmt::format("{} is healthy, and has done nothing for {}",
                                            database.longest_paused, duration_text(limit)),
                    .cause = fmt::format("In all it waits for {}.", pause),
                    .kind = "pause"}};
  }
  // Other lessons go beyond the promise on purpose, and then its invariants say nothing.
  const auto& violation = runner.cluster().checker.violation();
  if (!violation || !runner.setup().lacks_safeguard) return std::nullopt;
  return Anomaly{
      fmt::format("The invariant {} is broken: {}.", violation->invariant, violation->what),
      ui::finding_of(*violation)};
}

// The audit cannot know the acks of a record that never reached a broker.
void blame_acks_0(std::vector<audit::Finding>& findings) {
  const audit::Explanation why = audit::explain(audit::Cause::unconfirmed);
  for (audit::Finding& finding : findings) {
    if (finding.kind != audit::Kind::abandoned) continue;
    finding.cause = why.cause;
    finding.advice = audit::in_words_of(audit::Library::unknown, why.advice);
  }
}

// The audit's causes presume brokers that keep their rules. Findings that differ only in those
// become one.
void blame_safeguards(std::vector<audit::Finding>& findings, const std::string& cause,
                      const std::string& advice) {
  std::vector<audit::Finding> blamed;
  for (audit::Finding& finding : findings) {
    if (finding.fails) {
      finding.cause = cause;
      finding.advice = advice;
    }
    const auto alike = std::ranges::find_if(blamed, [&](const audit::Finding& other) {
      return finding.fails && other.fails && other.kind == finding.kind &&
             other.partition == finding.partition && other.group == finding.group;
    });
    if (alike == blamed.end()) {
      blamed.push_back(std::move(finding));
      continue;
    }
    alike->count += finding.count;
    alike->certain = alike->certain && finding.certain;
    if (finding.time) alike->time = std::min(alike->time.value_or(*finding.time), *finding.time);
    alike->with_acks_1 = alike->with_acks_1 && finding.with_acks_1;
    alike->records.insert(alike->records.end(), finding.records.begin(), finding.records.end());
  }
  findings = std::move(blamed);
}

// The audit's first failure comes before any other anomaly.
void name_anomaly(const ScriptRunner& runner, const std::optional<Anomaly>& other,
                  LessonOutcome& outcome) {
  const auto& findings = outcome.report.findings;
  if (const auto failure = std::ranges::find_if(findings, &audit::Finding::fails);
      failure != findings.end()) {
    outcome.anomaly = name_of(failure->kind);
    outcome.detail =
        runner.setup().lacks_safeguard
            ? fmt::format("The audit counts {} {}. {}", outcome.report.count(failure->kind),
                          name_of(failure->kind), failure->cause)
            : failure->cause;
  } else if (other) {
    outcome.anomaly = other->finding.kind;
    outcome.detail = other->detail;
  }
}

bool is_worth_telling(const sim::Trace::Line& line) {
  if (!line.kind)
    return !line.text.contains(" exits: ") && !line.text.starts_with("END OF") &&
           line.text != "FAULT heal";
  switch (*line.kind) {
    using enum EventKind;
    case controller_elected:
    case raft_entries_replaced:
    case member_expired:
    case commit_refused:
    case offsets_unstable:
    case producer_fenced:
    case transaction_timed_out:
    case write_outside_transaction:
    case lease_lost:
      return true;
    case elected_from_isr:
    case elected_from_elr:
    case elected_by_recovery:
    case elected_uncleanly:
    case leaderless:
    case isr_shrank:
    case isr_expanded:
    case proposal_refused:
    case truncated:
    case duplicate_absorbed:
    case segment_deleted:
      return !is_internal_topic(line.partition.topic);
    default:
      return false;
  }
}

std::vector<Moment> timeline_of(ScriptRunner& runner, size_t first_line) {
  std::vector<Moment> timeline;
  std::map<EventKind, int> told;
  for (const sim::Trace::Line& line :
       std::span(runner.cluster().trace.lines()).subspan(first_line)) {
    if (!is_worth_telling(line) || (line.kind && ++told[*line.kind] > kMostOfOneKind)) continue;
    const std::string node = line.node.valid() ? fmt::format("node {}: ", line.node) : "";
    const bool has_topic =
        line.kind && line.partition.index.valid() && !is_internal_topic(line.partition.topic);
    timeline.push_back({line.time - runner.began(),
                        node + (has_topic ? line.partition.to_string() + " " : "") + line.text});
  }
  return timeline;
}

}  // namespace

Result<LessonOutcome> run_lesson(const Lesson& lesson, const Properties& settings,
                                 bool with_replay) {
  auto setup = Setup::from(settings, lesson.brokers);
  TRY(setup);
  ScriptRunner runner(lesson, std::move(*setup));
  TRY(runner.prepare());
  const size_t first_line = runner.cluster().trace.lines().size();
  std::optional<ui::SimRecorder> recorder;
  if (with_replay) {
    recorder.emplace(runner.cluster(), ui::SimRecorder::Sampling::every_change);
    recorder->records_raft_logs = lesson.code_file.starts_with("broker/raft/");
    runner.steps().start();
  }
  TRY(runner.play());

  audit::Options options = audit_options(runner);
  options.for_replay = with_replay;
  LessonOutcome outcome{.report = runner.cluster().audit(options),
                        .refused = runner.database().refused};
  std::optional<Anomaly> other = anomaly_beyond_audit(runner);
  if (runner.setup().producer.acks == kafka::Acks::none) blame_acks_0(outcome.report.findings);
  if (runner.setup().lacks_safeguard) {
    const std::string missing = missing_safeguards_text(runner.setup().safeguards);
    blame_safeguards(outcome.report.findings, missing, lesson.moral);
    if (other) {
      other->detail += " " + missing;
      other->finding.cause += " " + missing;
    }
  }
  name_anomaly(runner, other, outcome);
  outcome.timeline = timeline_of(runner, first_line);
  if (!recorder) return outcome;

  ui::Replay& replay = outcome.replay = recorder->finish(outcome.report);
  replay.title = lesson.title;
  replay.introduction = lesson.story;
  for (const auto& [time, text] : runner.narration)
    replay.notes.push_back({time.time_since_epoch(), text});
  replay.steps = runner.steps().take();
  replay.lesson = text_for_page(lesson);
  // The page shows the moral by itself.
  for (ui::Replay::Finding& finding : replay.findings) {
    if (finding.advice == lesson.moral) finding.advice.clear();
  }
  if (other && outcome.report.verdict() != "failed") {
    replay.verdict = ui::Replay::Verdict::failed;
    replay.outcome = other->finding.headline;
    replay.findings.insert(replay.findings.begin(), other->finding);
  }
  return outcome;
}

}  // namespace highwater::lab
