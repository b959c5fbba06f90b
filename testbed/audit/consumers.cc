// The way out of the log: what was redelivered, skipped or processed twice, and what is pending.

#include "base/lookup.h"
#include "base/setting_text.h"
#include "testbed/audit/findings.h"
#include "testbed/audit/readings.h"

namespace highwater::audit {
namespace {

constexpr Duration kCommitTakes = 1s;
constexpr Duration kProcessingTakes = 2s;

bool is_stored(Fate fate) { return fate == Fate::visible || fate == Fate::removed; }

bool upsets_groups(const KnownFault& known) {
  return known.fault.is_for_app() || !known.fault.group.empty();
}

// Whether an id has the result that is asked of it.
struct Sought {
  enum class State { found, unknown, missing };

  State state = State::found;
  const Try* failed = nullptr;  // An attempt to write that result.
};

class ConsumerCheck {
 public:
  ConsumerCheck(const History& history, const Evidence& evidence, const Options& options,
                const Topic& topic, Findings& findings)
      : history_(history),
        evidence_(evidence),
        options_(options),
        topic_(topic),
        findings_(findings) {
    for (const Expectation& expectation : options.expect) {
      if (expectation.input == topic.name) expectations_.push_back(&expectation);
    }
    has_list_ = std::ranges::count(options.processed, topic.name, &IdList::topic) > 0;
    for (const Partition& partition : topic.partitions) {
      std::vector<Reading>& readings = readings_.emplace_back();
      for (const auto& [group, unused] : partition.groups) {
        readings.emplace_back(history, evidence, partition, group);
      }
    }
  }

  Result<> run(Report& report) {
    auto processed = ids_listed(options_.processed, topic_.name);
    TRY(processed);
    processed_ = std::move(*processed);
    const auto is_unread = [](const std::vector<Reading>& readings) { return readings.empty(); };
    if (!wants_results() && !options_.awaited.contains(topic_.name) &&
        std::ranges::all_of(readings_, is_unread)) {
      return {};
    }
    for_each_identity(topic_, [this](std::vector<Copy>& copies) { check(copies); });
    times_processed(UINT64_MAX);
    tell(report);
    return {};
  }

 private:
  bool wants_results() const { return has_list_ || !expectations_.empty(); }
  const std::vector<Reading>& readings(const Copy& copy) const {
    return readings_[topic_.try_of(copy).partition];
  }

  // Asked in the order of identities. Those that are passed over were never in the topic.
  int times_processed(Identity identity) {
    while (!processed_.empty() && processed_.front() <= identity) {
      const Identity id = processed_.front();
      int times = 0;
      for (; !processed_.empty() && processed_.front() == id; ++times) processed_.pop_front();
      if (id == identity) return times;
      ++strange_results_;
      if (times > 1) findings_.add(topic_.name, options_.processed, id, {Cause::repeated_effect});
    }
    return 0;
  }

  void check(std::vector<Copy>& copies) {
    const Identity identity = copies.front().identity;
    const int times = times_processed(identity);
    const Copy any = copies.front();
    const auto is_aborted = [&](const Copy& copy) { return topic_.fate(copy) == Fate::aborted; };
    if (times > 0 && std::ranges::all_of(copies, is_aborted)) ++aborted_results_;
    std::erase_if(copies, [&](const Copy& copy) { return !is_stored(topic_.fate(copy)); });
    if (times > 1) note_repeat(copies.empty() ? any : copies.front(), copies.size());

    bool unserved = false;
    for (const Copy& copy : copies) unserved = check_servings(copy, unserved);
    if (copies.empty() || unserved) return;
    if (!wants_results()) return check_lag(copies.back());
    if (!is_id(identity)) return void(++without_id_);

    Sought result{has_list_ && times == 0 ? Sought::State::missing : Sought::State::found};
    for (const Expectation* expectation : expectations_) {
      const Sought output = seek_output(*expectation, identity);
      if (output.state > result.state) result = output;
    }
    if (result.state != Sought::State::found) check_missing(copies, result);
  }

  // Tells whether a copy of this record has been counted as skipped.
  bool check_servings(const Copy& copy, bool counted) {
    const Try& attempt = topic_.try_of(copy);
    const Offset offset = topic_.offset(copy);
    for (const Reading& reading : readings(copy)) {
      const int times = reading.times_served(offset);
      const auto& rivals = reading.rivals();
      if (times > 1 + std::ssize(rivals) && (rivals.empty() || reading.group() < rivals.front())) {
        const std::vector<Time> served = reading.served_at(offset);
        findings_.add(topic_, copy,
                      {.cause = Cause::served_again,
                       .time = served[1],
                       .certain = false,
                       .group = &reading.group()});
      }
      if (times > 0 || offset < reading.baseline() || !attempt.in_ledger ||
          evidence_.ledger_has_gap)
        continue;
      const auto passed = reading.passed_at(offset);
      if (!passed || std::exchange(counted, true)) continue;
      const bool deleted =
          topic_.fate(copy) == Fate::removed && offset < topic_.partition(copy).start;
      findings_.add(
          topic_, copy,
          {.cause = deleted ? Cause::overtaken_by_retention : Cause::never_served,
           .fault = deleted ? nullptr : findings_.struck(attempt.time - kProcessingTakes, *passed),
           .time = passed,
           .group = &reading.group()});
    }
    return counted;
  }

  Sought seek_output(const Expectation& expectation, Identity identity) const {
    Sought sought{Sought::State::missing};
    for (const std::string& name : expectation.outputs) {
      const Topic* output = lookup(history_.topics, name);
      if (!output) continue;
      for (const Copy& copy :
           std::ranges::equal_range(output->copies, identity, {}, &Copy::identity)) {
        if (is_stored(output->fate(copy))) return {};
        if (!sought.failed || output->try_of(copy).time > sought.failed->time)
          sought.failed = &output->try_of(copy);
      }
      if (std::ranges::any_of(output->partitions, &Partition::unsettled))
        sought.state = Sought::State::unknown;
    }
    return sought;
  }

  // Any of the topic's groups may be the one that owes the result, so all must have passed it.
  void check_missing(const std::vector<Copy>& copies, const Sought& result) {
    std::optional<Time> passed;
    const Reading* last = nullptr;
    for (const Copy& copy : copies) {
      const Offset offset = topic_.offset(copy);
      for (const Reading& reading : readings(copy)) {
        if (!reading.has_committed()) continue;
        if (offset < reading.baseline()) return;  // It was gone before the group came.
        if (!reading.passed_at(offset)) return note_pending(copy);
        if (passed < reading.passed_at(offset)) last = &reading;
        passed = std::max(passed, reading.passed_at(offset));
      }
    }
    if (!passed || result.state == Sought::State::unknown) return note_pending(copies.back());

    Mishap mishap{.cause = Cause::committed_past, .time = passed, .group = &last->group()};
    const auto crashes = [](const KnownFault& known) {
      return known.fault.kind == Fault::Kind::crash_app;
    };
    const std::vector<Time> served = last->served_at(topic_.offset(copies.back()));
    const Time in_hand =
        std::max(*passed - kCommitTakes, served.empty() ? Time::min() : served.back());
    if (result.failed) {
      mishap.cause = Cause::result_failed;
      mishap.fault = findings_.upset(*result.failed);
    } else if (const auto* crash = findings_.struck(in_hand, *passed + kProcessingTakes, crashes)) {
      // If it went on to commit more before the crash, it was done with this one.
      const Offset offset = topic_.offset(copies.back());
      const auto later =
          last->passed_at(offset) ? last->passed_at(last->commit_beyond(offset)) : std::nullopt;
      if (!later || *later >= crash->strikes.front()) {
        mishap.cause = Cause::committed_too_early;
        mishap.fault = crash;
      }
    }
    findings_.add(topic_, copies.back(), mishap);
  }

  void note_repeat(const Copy& copy, size_t copies_stored) {
    Mishap mishap{.cause = Cause::repeated_effect, .time = topic_.try_of(copy).time};
    if (copies_stored > 1) {
      mishap.cause = Cause::duplicate_input;
      mishap.fault = findings_.upset(topic_.try_of(copy));
    }
    for (const Reading& reading : readings(copy)) {
      const std::vector<Time> served = reading.served_at(topic_.offset(copy));
      if (served.size() < 2) continue;
      const KnownFault* fault = findings_.struck(served.front(), served.back(), upsets_groups);
      mishap = {.cause = Cause::repeated_effect,
                .fault = fault ? fault : findings_.struck(served.front(), served.back()),
                .time = served.back(),
                .group = &reading.group()};
    }
    findings_.add(topic_, copy, mishap);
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

  void tell(Report& report) const {
    const std::string name = in_quotes(topic_.name);
    if (pending_ > 0) {
      report.pending = true;
      report.doubts.push_back(
          fmt::format("{} records of {} are still to be processed and committed", pending_, name));
    }
    if (without_id_ > 0) {
      report.doubts.push_back(
          fmt::format("{} records of {} have no id at {}, so their results cannot be found",
                      without_id_, name, options_.id->text()));
    }
    if (aborted_results_ > 0) {
      report.failures.push_back(
          fmt::format("{} aborted records of {} were processed; set isolation.level=read_committed",
                      aborted_results_, name));
    }
    if (too_late_ > 0) {
      report.notes.push_back(fmt::format(
          "the processing of {} records of {}, sent as the run ended", too_late_, name));
    }
    if (strange_results_ > 0) {
      report.notes.push_back(
          fmt::format("{} processed ids that no record of {} has", strange_results_, name));
    }
    std::set<std::string> alike;
    for (const auto& readings : readings_) {
      for (const Reading& reading : readings) {
        if (!reading.rivals().empty()) alike.insert(in_quotes(reading.group()));
      }
    }
    if (alike.empty()) return;
    report.notes.push_back(
        fmt::format("which of the groups {} fetched from {}; give each its own client.id",
                    fmt::join(alike, ", "), name));
  }

  const History& history_;
  const Evidence& evidence_;
  const Options& options_;
  const Topic& topic_;
  Findings& findings_;
  std::vector<const Expectation*> expectations_;
  bool has_list_ = false;
  std::vector<std::vector<Reading>> readings_;  // For each partition.
  std::deque<Identity> processed_;
  int64_t pending_ = 0;
  int64_t too_late_ = 0;
  int64_t without_id_ = 0;
  int64_t strange_results_ = 0;
  int64_t aborted_results_ = 0;
};

}  // namespace

Result<> check_consumers(const History& history, const Evidence& evidence, const Options& options,
                         Findings& findings, Report& report) {
  for (const auto& [name, topic] : history.topics) {
    TRY(ConsumerCheck(history, evidence, options, topic, findings).run(report));
  }
  return {};
}

}  // namespace highwater::audit
