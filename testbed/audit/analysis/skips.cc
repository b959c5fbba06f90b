#include "testbed/audit/analysis/skips.h"

#include <ranges>

#include "testbed/faults/active_faults.h"

namespace highwater::audit {
namespace {

constexpr Duration kCommitTakes = 1s;
constexpr Duration kProcessingTakes = 2s;
constexpr size_t kUnprovokedShare = 5;  // If one skip in so many has no fault, faults prove little.

// What may have happened to one record.
struct Suspects {
  const TrialSpan* trial = nullptr;     // In which it was last served.
  const KnownFault* earlier = nullptr;  // A crash after which it was served again.
  const KnownFault* later = nullptr;    // A crash after its commit.
  bool up_to_restart = false;           // From it to where that crash left the group, all is lost.
  bool up_to_commit = false;
  bool up_to_deleted = false;  // Its commit also passed the next records, deleted before any fetch.
  std::optional<Incident> other;
};

class SkipExplainer {
 public:
  SkipExplainer(const History& history, const Topic& topic, Findings& findings)
      : history_(history), topic_(topic), findings_(findings) {}

  // They are of one group, and in the order of their partitions and offsets.
  void explain(const auto& skips) {
    services_.clear();
    for (const Client* client : history_.clients_of_group.at(skips.front().reading->group())) {
      services_.insert(client->service);
    }
    // A crash after a commit takes all up to that commit. A crash between marking an id and its
    // effect takes records that later ones overtake.
    int64_t signs_of_marking = 0;
    size_t unprovoked = 0;
    visit(skips, [&](const Skip& skip, const Suspects& found) {
      if (skip.failed || (found.other && found.trial)) return;
      if (found.later && (found.up_to_restart || !found.earlier)) {
        --signs_of_marking;
      } else if (found.earlier) {
        ++signs_of_marking;
      } else if (!found.other) {
        ++unprovoked;
      }
    });
    const bool drops_anyway = unprovoked * kUnprovokedShare >= skips.size();
    visit(skips, [&](const Skip& skip, const Suspects& found) {
      const bool committed_early = found.later && (!found.earlier || signs_of_marking < 0);
      Incident incident{Cause::committed_past};
      if (skip.failed || (skip.result_is_record && is_in(found.trial, "slow-failover"))) {
        incident = failure_of_result(skip, found.trial);
      } else if (drops_anyway && !found.up_to_commit && !history_.trials.empty()) {
        incident = {Cause::committed_past};
      } else if (found.other && (found.trial || !committed_early)) {
        incident = *found.other;
      } else if (committed_early) {
        incident = {Cause::committed_too_early, found.later};
      } else if (found.earlier) {
        incident = {Cause::marked_before_effect, found.earlier};
      }
      // Still unprocessed when its consumer went away, it was gone when the next one came for it.
      if (incident.cause == Cause::committed_past && found.up_to_deleted)
        incident.cause = Cause::overtaken_by_retention;
      incident.time = skip.reading->passed_at(topic_.offset(skip.copy));
      incident.group = &skip.reading->group();
      incident.trial = found.trial;
      if (!incident.library) incident.library = skip.reading->library();
      findings_.add(topic_, skip.copy, incident);
    });
  }

 private:
  static bool is_in(const TrialSpan* trial, std::string_view name) {
    return trial && trial->name == name;
  }

  // From the last to the first, so that each is known with the end of its run of skipped records.
  void visit(const auto& skips, const auto& visitor) const {
    const Skip* next = nullptr;
    Offset run_end;
    for (const Skip& skip : std::views::reverse(skips)) {
      const Offset offset = topic_.offset(skip.copy);
      if (!next || next->reading != skip.reading || topic_.offset(next->copy) != offset + 1)
        run_end = offset + 1;
      next = &skip;
      Suspects found = suspects(*skip.reading, offset, run_end);
      found.up_to_deleted = run_end < topic_.partition(skip.copy).start &&
                            run_end < skip.reading->commit_beyond(offset) &&
                            !skip.reading->was_served(run_end);
      visitor(skip, found);
    }
  }

  Suspects suspects(const Reading& reading, Offset offset, Offset run_end) const {
    const Time passed = reading.passed_at(offset).value();
    std::vector<Time> served = reading.served_at(offset);
    while (served.size() > 1 && served.back() > passed) served.pop_back();
    const Time last = served.empty() ? passed - kCommitTakes : served.back();
    Suspects found{.trial = history_.trial_at(last),
                   .up_to_commit = reading.commit_beyond(offset) <= run_end};
    const Time until = found.trial ? found.trial->ended : passed + kProcessingTakes;
    const Time in_hand = found.trial ? last : std::max(last, passed - kCommitTakes);

    if (served.size() > 1) found.earlier = findings_.struck(served.front(), last, crashes());
    if (const KnownFault* crash = findings_.first_struck(in_hand, until, crashes())) {
      const Time time = std::max(in_hand, *std::ranges::lower_bound(crash->strikes, in_hand));
      const Offset restart = reading.committed_by(std::max(time, passed));
      found.up_to_restart = restart <= run_end;
      // If it went on to commit more before the crash, it was probably done with this one.
      const bool held = found.up_to_restart || restart == reading.commit_beyond(offset);
      const bool committed = passed <= time + (crash->fault.after_request ? kCommitTakes : 0s);
      if (committed && (held || found.trial)) found.later = crash;
      if (!committed && !found.earlier && found.trial) found.earlier = crash;
    }

    const Time from = found.trial ? found.trial->began : last - kProcessingTakes;
    if (const KnownFault* stop = findings_.struck(from, until, of_kind(Fault::Kind::stop_app))) {
      found.other = {Cause::dropped_at_shutdown, stop};
    } else if (is_in(found.trial, "rebalance")) {
      found.other = {Cause::committed_on_revocation, findings_.struck(from, until)};
    } else if (is_in(found.trial, "commit-fails")) {
      found.other = {Cause::dropped_after_failed_commit, findings_.struck(from, until)};
    }
    return found;
  }

  Incident failure_of_result(const Skip& skip, const TrialSpan* trial) const {
    Incident incident{Cause::result_failed};
    if (skip.result_was_lost) {
      // The loss has its own finding, with its fault.
      return {Cause::result_lost, findings_.struck(skip.failed->time, Time::max(), destroys)};
    }
    if (skip.failed) {
      const Client* client = history_.sender(*skip.failed).client;
      if (client) incident.library = client->library;
      incident.fault = findings_.fault_affecting(*skip.failed);
      if (incident.fault && incident.fault->trial) trial = incident.fault->trial;
    }
    if (is_in(trial, "slow-failover")) incident.cause = Cause::result_given_up;
    return incident;
  }

  static bool destroys(const KnownFault& known) {
    return known.fault.kind == Fault::Kind::wipe || known.fault.kind == Fault::Kind::power_cut;
  }

  // Those that struck the service that reads in this group.
  Findings::Suspect of_kind(Fault::Kind kind) const {
    return [this, kind](const KnownFault& known) {
      return known.fault.kind == kind && may_strike_it(known.fault.service);
    };
  }

  Findings::Suspect crashes() const {
    return [this](const KnownFault& known) {
      return is_crash(known) && may_strike_it(known.fault.service);
    };
  }

  // The client of a container is no descendant of its service.
  bool may_strike_it(const std::string& service) const {
    return service.empty() || services_.contains(service) || services_.contains("") ||
           services_.contains(kOutside);
  }

  const History& history_;
  const Topic& topic_;
  Findings& findings_;
  std::set<std::string_view> services_;
};

}  // namespace

void explain_skips(const History& history, const Topic& topic, std::deque<Skip> skips,
                   Findings& findings) {
  std::ranges::sort(skips, {}, [&](const Skip& skip) {
    return std::tuple(std::string_view(skip.reading->group()), topic.try_of(skip.copy).partition,
                      topic.offset(skip.copy));
  });
  SkipExplainer explainer(history, topic, findings);
  for (auto begin = skips.begin(), end = begin; begin != skips.end(); begin = end) {
    while (end != skips.end() && end->reading->group() == begin->reading->group()) ++end;
    explainer.explain(std::ranges::subrange(begin, end));
  }
}

Incident explain_unserved(const History& history, const Topic& topic, const Copy& copy,
                          const Reading& reading, const Findings& findings) {
  const Try& attempt = topic.try_of(copy);
  const Partition& partition = topic.partition(copy);
  const Offset offset = topic.offset(copy);
  const Time passed = reading.passed_at(offset).value();
  const Time jumped = std::min(passed, reading.jumped_at(offset).value_or(passed));
  Incident incident{.cause = Cause::never_served,
                    .time = passed,
                    .group = &reading.group(),
                    .trial = history.trial_at(jumped),
                    .library = reading.library()};
  const auto began_below_commit = [&](const auto& epoch_leader) {
    return epoch_leader.second.time > passed && epoch_leader.second.inherited.end <= offset;
  };
  if (topic.fate(copy) == Fate::removed && offset < partition.start) {
    incident.cause = Cause::overtaken_by_retention;
  } else if (passed < attempt.time &&
             std::ranges::any_of(partition.epoch_leaders, began_below_commit)) {
    incident.cause = Cause::offsets_reused;
    incident.fault = findings.struck(
        passed, attempt.time, [](const KnownFault& known) { return known.fault.ends_nodes(); });
    incident.trial = history.trial_at(attempt.time);
  } else if (reading.began_after(offset) && attempt.time <= reading.first_seen() + kCommitTakes) {
    incident.cause = Cause::started_at_end;
    const auto cold = std::ranges::find(history.trials, "cold-start", &TrialSpan::name);
    incident.trial = cold != history.trials.end() ? &*cold : history.trial_at(reading.first_seen());
  } else {
    incident.fault = findings.struck(
        incident.trial ? incident.trial->began : attempt.time - kProcessingTakes, jumped);
  }
  return incident;
}

}  // namespace highwater::audit
