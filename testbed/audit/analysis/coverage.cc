#include "testbed/audit/analysis/coverage.h"

#include <ranges>

#include "base/plural.h"
#include "base/strings.h"

namespace highwater::audit {
namespace {

enum class KeyReuse { none, on_one_connection, in_one_batch };

// Different records under one key, where nothing gave their producer cause to repeat itself.
KeyReuse key_reuse(const History& history, const Topic& topic, const Findings& findings) {
  KeyReuse found = KeyReuse::none;
  const Copy* last = nullptr;
  for (const Copy& copy : topic.copies) {
    if (!is_id(copy.identity) || !is_stored(topic.fate(copy))) continue;
    const Copy* before = std::exchange(last, &copy);
    if (!before || before->identity != copy.identity ||
        same_contents(topic.fingerprint(*before), topic.fingerprint(copy))) {
      continue;
    }
    if (before->attempt == copy.attempt) return KeyReuse::in_one_batch;
    const Try& first = topic.try_of(*before);
    const Try& second = topic.try_of(copy);
    if (found == KeyReuse::none && first.confirmed() &&
        history.sender(first).client == history.sender(second).client &&
        !findings.struck(first.time, second.time)) {
      found = KeyReuse::on_one_connection;
    }
  }
  return found;
}

void doubt_idle_options(const History& history, const Options& options, Report& report) {
  std::set<std::string> inputs;
  for (const IdList& list : options.processed) inputs.insert(list.topic);
  for (const Expectation& expectation : options.expect) inputs.insert(expectation.input);
  for (const std::string& input : inputs) {
    if (history.topics.at(input).copies.empty())
      report.doubts.push_back(fmt::format("no record was sent to {}", in_quotes(input)));
  }

  std::map<std::string, std::vector<std::string>> without_ids;  // By rule.
  bool has_ids = false;
  bool has_records = false;
  int64_t not_in_ledger = 0;
  for (const auto& [name, topic] : history.topics) {
    for (const Try& attempt : topic.tries) not_in_ledger += attempt.in_ledger ? 0 : attempt.count;
    has_records = has_records || !topic.copies.empty();
    if (topic.copies.empty() || !topic.rule) continue;
    if (std::ranges::any_of(topic.copies, is_id, &Copy::identity)) {
      has_ids = true;
    } else if (options.id.named.contains(name)) {
      report.doubts.push_back(fmt::format("no record has an id at {} in {}; check --id {}=SPEC",
                                          topic.rule->text(), in_quotes(name), name));
    } else {
      without_ids[topic.rule->text()].push_back(in_quotes(name));
    }
  }
  for (const auto& [rule, topics] : without_ids) {
    const std::string text =
        fmt::format("no record has an id at {} in {}", rule, fmt::join(topics, ", "));
    has_ids ? report.notes.push_back("repeated ids, where " + text + "; give --id TOPIC=SPEC")
            : report.doubts.push_back(text + "; check --id");
  }
  for (const auto& [name, rule] : options.id.named) {
    if (!rule || !history.topics.at(name).copies.empty()) continue;
    (has_ids || !has_records ? report.notes : report.doubts)
        .push_back(
            fmt::format("the ids of {}, which --id names but has no record", in_quotes(name)));
  }
  if (not_in_ledger > 0) {
    report.notes.push_back(fmt::format("how {} {} sent that the ledger lacks",
                                       count_of(not_in_ledger, "record"),
                                       not_in_ledger == 1 ? "was" : "were"));
  }
}

// Then a list that has each key says little about each record.
bool mostly_repeats(const Topic& topic) {
  size_t repeats = 0;
  for (size_t i = 1; i < topic.copies.size(); ++i) {
    const Copy& before = topic.copies[i - 1];
    const Copy& copy = topic.copies[i];
    if (before.identity == copy.identity &&
        !same_contents(topic.fingerprint(before), topic.fingerprint(copy))) {
      ++repeats;
    }
  }
  return 2 * repeats >= topic.copies.size();
}

void doubt_repeated_keys(const Topic& topic, const Options& options, Findings& findings,
                         Report& report) {
  const bool would_fail = findings.withdraw(
      topic, {Cause::resent, Cause::reprocessed, Cause::copied, Cause::duplicate_input});
  const bool is_followed = std::ranges::count(options.sent, topic.name, &IdList::topic) > 0 ||
                           std::ranges::count(options.processed, topic.name, &IdList::topic) > 0 ||
                           std::ranges::count(options.expect, topic.name, &Expectation::input) > 0;
  (would_fail || (is_followed && mostly_repeats(topic)) ? report.doubts : report.notes)
      .push_back(fmt::format(
          "single records of {0}, where different ones share a key; give --id {1}=SPEC for where "
          "they have an id, --id {1}=none if they have none, or --id {1}=key if it is the key",
          in_quotes(topic.name), topic.name));
}

// What the ledger missed may since have been deleted, and then nothing shows that it was there.
void doubt_gap(const History& history, const Evidence& evidence, Findings& findings,
               Report& report) {
  report.doubts.push_back(
      evidence.ledger_limit
          ? fmt::format("the ledger has a gap: it reached its limit of {} GiB; use a new directory",
                        *evidence.ledger_limit >> 30)
          : "the ledger has a gap: a node ran with --no-audit, or could not write it");
  report.not_sought.emplace(Kind::lost, report.doubts.back());
  for (const auto& [name, topic] : history.topics) {
    if (std::ranges::all_of(topic.partitions, [](const Partition& partition) {
          return partition.final && partition.start == Offset(0) && !partition.compacted;
        })) {
      continue;
    }
    findings.withdraw(topic, {Cause::topic_vanished, Cause::never_arrived, Cause::buffered_at_crash,
                              Cause::buffered_at_shutdown, Cause::transaction_aborted});
  }
}

void tell_what_is_not_checked(const History& history, const Options& options, Report& report) {
  const auto topics = std::views::values(history.topics);
  const bool has_records =
      std::ranges::any_of(topics, [](const Topic& topic) { return !topic.copies.empty(); });
  const bool has_ids = std::ranges::any_of(topics, [](const Topic& topic) {
    return topic.rule && !topic.keys_repeat &&
           std::ranges::any_of(topic.copies, is_id, &Copy::identity);
  });
  const auto not_sought = [&](Kind kind, const char* why) { report.not_sought.emplace(kind, why); };
  for (size_t kind = 0; kind < kKindNames.size() && !has_records; ++kind) {
    not_sought(static_cast<Kind>(kind), "No record was sent.");
  }
  const auto not_checked = [&](const char* stage, const char* note) {
    if (options.caller_knows_stages) return;
    report.not_checked.emplace_back(stage);
    report.notes.emplace_back(note);
  };
  if (options.sent.empty()) {
    not_checked("producer", "what the application meant to send; give --id and --sent");
    not_sought(Kind::abandoned, "It needs --sent.");
  }
  if (options.processed.empty() && options.expect.empty()) {
    not_checked("consumer", "what it did with each record; give --id, and --processed or --expect");
    not_sought(Kind::skipped, "It needs --processed or --expect.");
  }
  if (options.processed.empty()) not_sought(Kind::processed_twice, "It needs --processed.");
  if (history.clients_of_group.empty()) not_sought(Kind::redelivered, "No group has read.");
  if (!options.id)
    report.notes.emplace_back("whether it sent a record again as a new one; give --id");
  for (const Kind kind :
       {Kind::duplicated, Kind::abandoned, Kind::skipped, Kind::processed_twice}) {
    if (!has_ids) not_sought(kind, "It needs an --id that the records have.");
  }
  report.sought_failures = options.lag_is_pending || !options.processed.empty();
}

void list_topic(const Topic& topic, const Options& options, Report& report) {
  const auto existing = std::ranges::find_if(topic.partitions, [](const Partition& partition) {
    return partition.final && partition.final->replicas > 0;
  });
  if (existing == topic.partitions.end()) return;
  const FinalLog& log = *existing->final;
  TopicRecord record{topic.name, log.replicas, log.min_isr};
  std::optional<std::string> weaker;
  for (const auto& [time, asked] : topic.configured) {
    using How = ledger::TopicConfigured::How;
    if (asked.topic.valid() && asked.topic != log.id.topic) continue;
    if (asked.how == How::created) record.replicas_chosen = asked.replicas > 0;
    if (asked.how != How::existed) record.min_isr_chosen = asked.min_isr > 0;
    if (asked.how != How::existed) continue;
    if (asked.min_isr > 0 && asked.min_isr < log.min_isr)
      weaker = fmt::format("min.insync.replicas={}", asked.min_isr);
    if (asked.replicas > 0 && asked.replicas < log.replicas)
      weaker = fmt::format("a replication factor of {}", asked.replicas);
  }
  if (weaker && options.caller_knows_stages && !options.allow_not_checked) {
    report.doubts.push_back(fmt::format(
        "the application asked for {} with {}, but the topic was there already, so that was not "
        "tried; let the application create it, or give --allow not_checked",
        in_quotes(topic.name), *weaker));
  } else if (weaker) {
    report.notes.push_back(fmt::format("{} with {}, as the application asked: it was there already",
                                       in_quotes(topic.name), *weaker));
  }
  report.topics.push_back(std::move(record));
}

// Whether, as that power cut began, no replica was left unharmed, and as many were without power as
// may hold the only copies of an acknowledged record.
bool left_only_synced_copies(const History& history, const FinalLog& log, const KnownFault& cut) {
  int powerless = 0;
  for (const NodeId broker : log.brokers) {
    bool harmed = false;
    bool has_power = true;
    for (const KnownFault& known : history.faults | std::views::values) {
      const bool lasts = known.began <= cut.began && known.ended.value_or(Time::max()) >= cut.began;
      if (!lasts || std::ranges::count(known.nodes, broker) == 0) continue;
      harmed = true;
      has_power &= known.fault.kind != Fault::Kind::power_cut;
    }
    if (!harmed) return false;
    powerless += has_power ? 0 : 1;
  }
  return powerless >= std::min<int64_t>(log.min_isr, std::ssize(log.brokers));
}

// Highwater syncs when flush.ms says so. Kafka does only if its operator has switched its flusher
// on, so what survived a power cut here may be lost there.
void tell_reliance_on_flush_ms(const History& history, const Topic& topic, const Options& options,
                               Report& report) {
  bool met_a_cut = false;
  bool rests_on_it = false;
  for (const KnownFault& cut : history.faults | std::views::values) {
    if (cut.fault.kind != Fault::Kind::power_cut || topic.copies.empty()) continue;
    for (const Partition& partition : topic.partitions) {
      const FinalLog* log = partition.final;
      if (!log || !(log->synced_by_timer || partition.synced_by_timer)) continue;
      if (std::ranges::find_first_of(log->brokers, cut.nodes) == log->brokers.end()) continue;
      met_a_cut = true;
      rests_on_it |= left_only_synced_copies(history, *log, cut);
    }
  }
  const std::string text = fmt::format(
      "whether {} would survive its power cut on Apache Kafka, where flush.ms does nothing unless "
      "the brokers set log.flush.scheduler.interval.ms; set flush.messages=1",
      in_quotes(topic.name));
  if (rests_on_it && options.caller_knows_stages && !options.allow_not_checked) {
    report.doubts.push_back(text + ", or give --allow not_checked");
  } else if (met_a_cut) {
    report.notes.push_back(text);
  }
}

}  // namespace

void survey_ids(History& history, const Options& options, const Findings& findings) {
  std::map<std::string, KeyReuse> reuse;
  for (auto& [name, topic] : history.topics) {
    if (!topic.rule) continue;
    topic.without_id = std::ranges::count_if(topic.copies, [&known = topic](const Copy& copy) {
      if (is_id(copy.identity)) return false;
      const Fate fate = known.fate(copy);
      return is_stored(fate) ||
             (known.try_of(copy).confirmed() && fate != Fate::repeat && fate != Fate::aborted);
    });
    if (topic.rule->is_key() && !options.id.named.contains(name))
      reuse[name] = key_reuse(history, topic, findings);
  }
  // An output of records with unique keys repeats them because it was made twice.
  for (const Expectation& expectation : options.expect) {
    for (const std::string& output : expectation.outputs) {
      if (reuse[expectation.input] == KeyReuse::none && reuse[output] != KeyReuse::in_one_batch)
        reuse[output] = KeyReuse::none;
    }
  }
  for (const auto& [name, found] : reuse) {
    history.topics.at(name).keys_repeat = found != KeyReuse::none;
  }
}

void tell_coverage(const History& history, const Evidence& evidence, const Options& options,
                   Findings& findings, Report& report) {
  if (evidence.ledger_has_gap) doubt_gap(history, evidence, findings, report);
  tell_what_is_not_checked(history, options, report);
  doubt_idle_options(history, options, report);
  for (const auto& [name, topic] : history.topics) {
    if (topic.keys_repeat) doubt_repeated_keys(topic, options, findings, report);
    list_topic(topic, options, report);
    tell_reliance_on_flush_ms(history, topic, options, report);
  }
}

}  // namespace highwater::audit
