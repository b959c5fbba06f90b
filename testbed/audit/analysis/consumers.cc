// The way out of the log: what was redelivered, skipped or processed twice, and what is pending.

#include <ranges>

#include "base/lookup.h"
#include "base/plural.h"
#include "base/strings.h"
#include "testbed/audit/analysis/id_lists.h"
#include "testbed/audit/analysis/skips.h"

namespace highwater::audit {
namespace {

constexpr size_t kGroupsNamed = 5;

bool upsets_groups(const KnownFault& known) {
  return known.fault.is_for_app() || known.fault.is_for_service() || !known.fault.group.empty();
}

bool pauses(const KnownFault& known) {
  return known.fault.kind == Fault::Kind::pause_app || known.fault.kind == Fault::Kind::freeze_app;
}

std::string groups_text(const std::set<std::string>& groups) {
  std::vector<std::string> names;
  for (const std::string& group : groups | std::views::take(kGroupsNamed)) {
    names.push_back(in_quotes(group));
  }
  const size_t more = groups.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

// Whether an id has reached one of the topics that it must.
struct Sought {
  enum class State { found, unknown, missing };

  State state = State::found;
  const Try* failed = nullptr;  // An attempt to write that result.
  bool lost = false;            // That attempt was promised to be kept.
};

// What --processed says of one group, or of no group in particular.
struct Effects {
  std::optional<std::string> group;
  ListedIds listed;
  int64_t matched = 0;
  // Repeats that could be one effect for each of the groups that read the record.
  std::deque<std::pair<Copy, size_t>> per_group;
  bool some_were_delivered_once = false;
};

struct Outputs {
  const Expectation* expectation = nullptr;
  std::deque<Skip> skips;
};

class ConsumerCheck {
 public:
  ConsumerCheck(History& history, const Evidence& evidence, const Options& options,
                const Topic& topic, Findings& findings, Report& report)
      : history_(history),
        evidence_(evidence),
        options_(options),
        topic_(topic),
        findings_(findings),
        report_(report),
        name_(in_quotes(topic.name)) {
    for (const Partition& partition : topic.partitions) {
      readings_.emplace_back(history, evidence, partition);
      for (const auto& [group, unused] : partition.groups) groups_.insert(group);
    }
  }

  Result<void, AuditError> run() {
    TRY(read_effects());
    for (const Expectation& expectation : options_.expect) {
      if (expectation.input == topic_.name && carries_ids(expectation))
        outputs_.push_back({&expectation});
    }
    if (!wants_results() && !options_.awaited.contains(topic_.name) && groups_.empty()) return {};
    for_each_identity(topic_, [this](std::vector<Copy>& copies) { check(copies); });
    for (Effects& effects : effects_) {
      times_processed(effects, UINT64_MAX);
      settle_repeats(effects);
    }
    for (Outputs& outputs : outputs_) settle_skips(outputs);
    explain_skips(history_, topic_, std::move(skips_), findings_);
    tell();
    return {};
  }

 private:
  bool wants_results() const { return !effects_.empty() || !outputs_.empty(); }
  const std::vector<Reading>& readings(const Copy& copy) const {
    return readings_[topic_.try_of(copy).partition].all();
  }

  Result<void, AuditError> read_effects() {
    std::map<std::optional<std::string>, std::vector<const IdList*>> by_group;
    for (const IdList& list : options_.processed) {
      if (list.topic == topic_.name) by_group[list.group].push_back(&list);
    }
    for (const auto& [group, lists] : by_group) {
      auto listed = read_lists(lists, ListKind::processed, topic_, history_, report_.doubts);
      TRY(listed);
      if (group) listed_groups_.insert(*group);
      if (group && !groups_.contains(*group) && !topic_.copies.empty()) {
        report_.doubts.push_back(fmt::format(
            "--processed names the group {}, which has not read {}{}", in_quotes(*group), name_,
            groups_.empty() ? "" : "; its groups are " + groups_text(groups_)));
      }
      effects_.push_back({group, std::move(*listed)});
    }
    return {};
  }

  // Outputs that hold none of the input's ids cannot show which of them were skipped.
  bool carries_ids(const Expectation& expectation) {
    if (std::ranges::none_of(topic_.copies, is_id, &Copy::identity)) return true;
    std::vector<std::string> found;
    bool all_empty = true;
    bool any_exists = false;
    for (const std::string& name : expectation.outputs) {
      const Topic& output = history_.topics.at(name);
      if (shares_ids(output)) return true;
      found.push_back(describe_ids(output, history_));
      all_empty = all_empty && output.copies.empty();
      any_exists = any_exists || output.exists();
    }
    if (all_empty && any_exists) return true;  // Then the application wrote nothing at all.
    report_.doubts.push_back(fmt::format(
        "--expect finds no id of {} in its outputs: {}; give --id {}=SPEC for where an output has "
        "its input's id, or use --processed",
        name_, fmt::join(found, ", and "), expectation.outputs.front()));
    return false;
  }

  bool shares_ids(const Topic& output) const {
    return std::ranges::any_of(output.copies, [this](const Copy& copy) {
      return is_id(copy.identity) && topic_.has(copy.identity);
    });
  }

  // A list without a group is of those groups that have none of their own.
  bool speaks_for(const Effects& effects, const Reading& reading) const {
    if (effects.group) return *effects.group == reading.group();
    return !listed_groups_.contains(reading.group()) || listed_groups_ == groups_;
  }

  // Asked in the order of identities. Those that are passed over were never in the topic.
  int times_processed(Effects& effects, Identity identity) {
    std::deque<Identity>& ids = effects.listed.ids;
    while (!ids.empty() && ids.front() <= identity) {
      const Identity id = ids.front();
      int times = 0;
      for (; !ids.empty() && ids.front() == id; ++times) ids.pop_front();
      if (id == identity) return times;
      ++strange_results_;
    }
    return 0;
  }

  void check(std::vector<Copy>& copies) {
    const Copy any = copies.front();
    aborted_copies_ = std::ranges::count(copies, Fate::aborted,
                                         [&](const Copy& copy) { return topic_.fate(copy); });
    const bool aborted = aborted_copies_ > 0 && std::ranges::all_of(copies, [&](const Copy& copy) {
                           const Fate fate = topic_.fate(copy);
                           return fate == Fate::aborted || fate == Fate::repeat ||
                                  (fate == Fate::absent && !topic_.try_of(copy).confirmed());
                         });
    bool has_result = aborted && has_own_output(any.identity);
    std::erase_if(copies, [&](const Copy& copy) { return !is_stored(topic_.fate(copy)); });
    skipped_by_.clear();
    for (const Copy& copy : copies) check_servings(copy);

    lacking_.clear();
    for (Effects& effects : effects_) {
      const int times = times_processed(effects, any.identity);
      if (times > 0) ++effects.matched;
      has_result = has_result || times > 0;
      if (times > 1)
        check_repeat(effects, copies.empty() ? any : copies.front(), copies.size(), times);
      if (times == 0 && !effects.listed.doubted) lacking_.push_back(&effects);
    }
    if (aborted && has_result) ++aborted_results_;
    if (copies.empty()) return;
    if (!wants_results()) return skipped_by_.empty() ? check_lag(copies.back()) : void();
    if (!is_id(any.identity)) return void(++without_id_);

    is_pending_ = false;
    for (Outputs& outputs : outputs_) {
      const Sought result = seek_output(*outputs.expectation, any.identity);
      if (result.state == Sought::State::found) continue;
      if (auto skip = find_skip(copies, nullptr, result.state)) {
        outputs.skips.push_back({skip->copy, skip->reading, result.failed, true, result.lost});
      }
    }
    for (const Effects* effects : lacking_) {
      if (auto skip = find_skip(copies, effects, Sought::State::missing)) skips_.push_back(*skip);
    }
    if (is_pending_) note_pending(copies.back());
  }

  void check_servings(const Copy& copy) {
    const Offset offset = topic_.offset(copy);
    for (const Reading& reading : readings(copy)) {
      if (reading.was_served_again(offset) && reading.reports(offset)) {
        const Time again = reading.served_at(offset)[1];
        findings_.add(topic_, copy,
                      {.cause = Cause::served_again,
                       .time = again,
                       .certain = false,
                       .group = &reading.group(),
                       .trial = history_.trial_at(again),
                       .library = Library::unknown});
      }
      if (reading.was_served(offset) || offset < reading.baseline() ||
          !topic_.try_of(copy).in_ledger || evidence_.ledger_has_gap ||
          !reading.passed_at(offset)) {
        continue;
      }
      if (!skipped_by_.insert(reading.group()).second) continue;
      findings_.add(topic_, copy, explain_unserved(history_, topic_, copy, reading, findings_));
    }
  }

  // In an output that other inputs feed too, the id may have come from one of those.
  bool has_own_output(Identity identity) const {
    return is_id(identity) && std::ranges::any_of(outputs_, [&](const Outputs& outputs) {
             const auto shares_an_output = [&](const Expectation& other) {
               return other.input != topic_.name &&
                      std::ranges::find_first_of(other.outputs, outputs.expectation->outputs) !=
                          other.outputs.end();
             };
             return std::ranges::none_of(options_.expect, shares_an_output) &&
                    seek_output(*outputs.expectation, identity).state == Sought::State::found;
           });
  }

  Sought seek_output(const Expectation& expectation, Identity identity) const {
    Sought sought{Sought::State::missing};
    for (const std::string& name : expectation.outputs) {
      const Topic& output = history_.topics.at(name);
      for (const Copy& copy :
           std::ranges::equal_range(output.copies, identity, {}, &Copy::identity)) {
        const Fate fate = output.fate(copy);
        const Try& attempt = output.try_of(copy);
        if (is_stored(fate)) return {};
        if (sought.failed && attempt.time <= sought.failed->time) continue;
        sought.failed = &attempt;
        sought.lost = attempt.confirmed() && history_.sender(attempt).acks < 0 &&
                      fate != Fate::aborted && fate != Fate::absorbed;
      }
      if (output.is_unsettled()) sought.state = Sought::State::unknown;
    }
    return sought;
  }

  // Any of the groups in question may be the one that owes the result, so all must have passed it.
  // A record counts once for a group, in however many ways it was skipped.
  std::optional<Skip> find_skip(const std::vector<Copy>& copies, const Effects* effects,
                                Sought::State result) {
    std::optional<Time> passed;
    Skip skip;
    bool lags = false;
    for (const Copy& copy : copies) {
      const Offset offset = topic_.offset(copy);
      for (const Reading& reading : readings(copy)) {
        if (!reading.has_committed() || (effects && !speaks_for(*effects, reading))) continue;
        if (offset < reading.baseline()) return std::nullopt;  // It was gone before the group came.
        if (skipped_by_.contains(reading.group())) return std::nullopt;
        lags = lags || !reading.passed_at(offset);
        if (passed < reading.passed_at(offset)) skip = {copy, &reading};
        passed = std::max(passed, reading.passed_at(offset));
      }
    }
    if (lags || !passed || result == Sought::State::unknown) {
      is_pending_ = true;
      return std::nullopt;
    }
    skipped_by_.insert(skip.reading->group());
    return skip;
  }

  // The results that seem to be missing may be records whose ids cannot be seen.
  void settle_skips(Outputs& outputs) {
    int64_t unexplained = 0;
    const std::string* culprit = nullptr;
    for (const std::string& name : outputs.expectation->outputs) {
      if (outputs.skips.empty()) return;
      const Topic& output = history_.topics.at(name);
      const int64_t here = shares_ids(output) ? output.without_id : std::ssize(output.copies);
      unexplained += here;
      if (here > 0) culprit = &name;
    }
    if (!culprit || std::ssize(outputs.skips) > unexplained) {
      return void(skips_.insert(skips_.end(), outputs.skips.begin(), outputs.skips.end()));
    }
    report_.doubts.push_back(fmt::format(
        "{0} records of {1} have no result, but {2} has records that show no id of theirs; give "
        "--id {3}=SPEC for where those have it",
        outputs.skips.size(), name_, in_quotes(*culprit), *culprit));
  }

  void check_repeat(Effects& effects, const Copy& copy, size_t copies_stored, int times) {
    const Offset offset = topic_.offset(copy);
    int readers = 0;
    bool served_again = copies_stored > 1;
    for (const Reading& reading : readings(copy)) {
      if (!speaks_for(effects, reading) || !reading.was_served(offset)) continue;
      ++readers;
      served_again = served_again || reading.was_served_again(offset);
    }
    if (times > readers) return note_repeat(effects, copy, copies_stored);
    effects.per_group.emplace_back(copy, copies_stored);
    if (!served_again) effects.some_were_delivered_once = true;
  }

  // One group's repeats are few, and follow a redelivery.
  void settle_repeats(const Effects& effects) {
    if (effects.per_group.empty()) return;
    if (!effects.some_were_delivered_once && 2 * std::ssize(effects.per_group) <= effects.matched) {
      for (const auto& [copy, stored] : effects.per_group) note_repeat(effects, copy, stored);
      return;
    }
    report_.doubts.push_back(fmt::format(
        "--processed repeats {} ids of {}, which the groups {} all read; give each its own list, "
        "with --processed GROUP/TOPIC:FILE such as {}/{}:FILE",
        effects.per_group.size(), name_, groups_text(groups_), *groups_.begin(), topic_.name));
  }

  void note_repeat(const Effects& effects, const Copy& copy, size_t copies_stored) {
    const Try& attempt = topic_.try_of(copy);
    Incident incident{.cause = Cause::repeated_effect, .time = attempt.time};
    if (copies_stored > 1) {
      incident.cause = Cause::duplicate_input;
      incident.fault = findings_.fault_affecting(attempt);
    }
    for (const Reading& reading : readings(copy)) {
      if (!speaks_for(effects, reading)) continue;
      const std::vector<Time> served = reading.served_at(topic_.offset(copy));
      if (served.empty() || (served.size() == 1 && (copies_stored > 1 || incident.group))) continue;
      const KnownFault* fault = findings_.struck(served.front(), served.back(), upsets_groups);
      if (copies_stored > 1 && (!fault || topic_.keys_repeat)) continue;
      const KnownFault* pause = findings_.struck(served.front(), served.back(), pauses);
      incident = {.cause = served.size() == 1 && !evidence_.ledger_has_gap
                               ? Cause::repeated_in_process
                           : pause && (pause == fault || pause->trial) ? Cause::repeated_by_zombie
                                                                       : Cause::repeated_effect,
                  .fault = fault ? fault : findings_.struck(served.front(), served.back()),
                  .time = served.back(),
                  .group = &reading.group(),
                  .trial = history_.trial_at(served.back()),
                  .library = reading.library()};
      if (incident.cause == Cause::repeated_by_zombie) incident.fault = pause;
      if (incident.cause == Cause::repeated_in_process && aborted_copies_ > 0)
        incident.cause = Cause::read_aborted;
    }
    findings_.add(topic_, copy, incident);
  }

  void check_lag(const Copy& copy) {
    if (!options_.lag_is_pending || topic_.fate(copy) != Fate::visible) return;
    const Offset offset = topic_.offset(copy);
    const bool awaited = options_.awaited.contains(topic_.name);
    const auto lags = [&](const Reading& reading) {
      return reading.has_committed() ? offset >= reading.position() : awaited || reading.has_read();
    };
    if ((awaited && readings(copy).empty()) || std::ranges::any_of(readings(copy), lags))
      note_pending(copy);
  }

  void note_pending(const Copy& copy) {
    ++(options_.cutoff && topic_.try_of(copy).time > *options_.cutoff ? too_late_ : pending_);
  }

  void tell() const {
    if (pending_ > 0) {
      report_.pending = true;
      report_.doubts.push_back(fmt::format("{} of {} {} still to be processed and committed",
                                           count_of(pending_, "record"), name_,
                                           pending_ == 1 ? "is" : "are"));
    }
    if (without_id_ > 0) {
      report_.doubts.push_back(
          fmt::format("{} of {} {} no id{}, so {} results cannot be found; check --id {}=SPEC",
                      count_of(without_id_, "record"), name_, without_id_ == 1 ? "has" : "have",
                      topic_.rule ? " at " + topic_.rule->text() : "",
                      without_id_ == 1 ? "its" : "their", topic_.name));
    }
    if (aborted_results_ > 0) {
      const auto* clients =
          groups_.empty() ? nullptr : &history_.clients_of_group.at(*groups_.begin());
      report_.failures.push_back(fmt::format(
          "{} aborted records of {} were processed; set {}", aborted_results_, name_,
          in_words_of(clients ? clients->front()->library : Library::unknown, "{read_committed}")));
    }
    if (too_late_ > 0) {
      report_.notes.push_back(fmt::format("the processing of {} of {}, sent as the run ended",
                                          count_of(too_late_, "record"), name_));
    }
    if (strange_results_ > 0) {
      report_.notes.push_back(
          fmt::format("{} processed ids that no record of {} has", strange_results_, name_));
    }
    tell_of_groups();
  }

  void tell_of_groups() const {
    std::set<std::string> unlisted;
    std::ranges::set_difference(groups_, listed_groups_, std::inserter(unlisted, unlisted.end()));
    const bool has_common_list = !effects_.empty() && !effects_.front().group;
    if (wants_results() && unlisted.size() > (has_common_list ? 1 : 0) + outputs_.size()) {
      report_.notes.push_back(fmt::format("what {} {} did with {}; give --processed GROUP/{}:FILE",
                                          unlisted.size() > 1 ? "each of the groups" : "the group",
                                          groups_text(unlisted), name_, topic_.name));
    }
    std::set<std::string> alike;
    for (const Readings& readings : readings_) readings.add_groups_alike(alike);
    if (alike.empty()) return;
    report_.notes.push_back(
        fmt::format("which of the groups {} fetched from {}; give each its own client.id",
                    groups_text(alike), name_));
  }

  History& history_;
  const Evidence& evidence_;
  const Options& options_;
  const Topic& topic_;
  Findings& findings_;
  Report& report_;
  std::string name_;               // In quotes.
  std::deque<Readings> readings_;  // For each partition.
  std::set<std::string> groups_;
  std::set<std::string> listed_groups_;  // That --processed names.
  std::deque<Effects> effects_;
  std::deque<Outputs> outputs_;
  std::deque<Skip> skips_;

  // Of the identity in hand.
  std::set<std::string_view> skipped_by_;
  std::vector<const Effects*> lacking_;
  bool is_pending_ = false;

  int64_t pending_ = 0;
  int64_t too_late_ = 0;
  int64_t without_id_ = 0;
  int64_t strange_results_ = 0;
  int64_t aborted_results_ = 0;
  int64_t aborted_copies_ = 0;  // Of the identity in hand.
};

}  // namespace

Result<void, AuditError> check_consumers(History& history, const Evidence& evidence,
                                         const Options& options, Findings& findings,
                                         Report& report) {
  for (const auto& [name, topic] : history.topics) {
    const size_t doubts = report.doubts.size();
    TRY(ConsumerCheck(history, evidence, options, topic, findings, report).run());
    if (report.doubts.size() == doubts) continue;
    for (const Kind kind : {Kind::skipped, Kind::processed_twice})
      report.not_sought.emplace(kind, report.doubts[doubts]);
  }
  return {};
}

}  // namespace highwater::audit
