// The way into the log: what was acknowledged, lost, duplicated, abandoned or reordered.

#include <ranges>

#include "base/lookup.h"
#include "base/setting_text.h"
#include "testbed/audit/deletions.h"
#include "testbed/audit/findings.h"

namespace highwater::audit {
namespace {

using FaultKind = Fault::Kind;

class ProducerCheck {
 public:
  ProducerCheck(const History& history, const Options& options, const Topic& topic,
                Findings& findings)
      : history_(history), options_(options), topic_(topic), findings_(findings) {
    for (const Partition& partition : topic.partitions) deletions_.emplace_back(partition);
  }

  Result<> run(Report& report) {
    auto sent = ids_listed(options_.sent, topic_.name);
    TRY(sent);
    sent_ = std::move(*sent);
    const bool lists_none =
        sent_.empty() && std::ranges::count(options_.sent, topic_.name, &IdList::topic) > 0;
    last_crash_ = findings_.struck(Time::min(), Time::max(), [](const KnownFault& known) {
      return known.fault.kind == FaultKind::crash_app;
    });
    for_each_identity(topic_, [this](std::vector<Copy>& copies) { check(copies); });
    is_listed(UINT64_MAX);
    for (const Partition& partition : topic_.partitions) check_order(partition);
    report.acknowledged += acknowledged_;
    if (lists_none && acknowledged_ > 0)
      report.doubts.push_back(fmt::format("--sent lists no id for {}", in_quotes(topic_.name)));
    return {};
  }

 private:
  const Sender& sender(const Copy& copy) const {
    return history_.senders[topic_.try_of(copy).sender];
  }

  // Asked in the order of identities. Those that are passed over never reached a broker.
  bool is_listed(Identity identity) {
    bool listed = false;
    for (Identity last = 0; !sent_.empty() && sent_.front() <= identity; sent_.pop_front()) {
      listed = sent_.front() == identity;
      if (listed || std::exchange(last, sent_.front()) == sent_.front()) continue;
      if (std::ranges::any_of(topic_.partitions, &Partition::unsettled)) continue;
      findings_.add(topic_.name, options_.sent, last,
                    {.cause = Cause::never_arrived, .fault = last_crash_, .listed = true});
    }
    return listed;
  }

  // A node's last answers may not have left. If the very record comes again, one did not.
  bool was_confirmed(const Copy& copy, const std::vector<Copy>& copies) const {
    const Try& attempt = topic_.try_of(copy);
    if (!attempt.confirmed() || !attempt.last_words) return attempt.confirmed();
    const Try& last = topic_.try_of(copies.back());
    return !last.in_ledger || last.file == attempt.file || last.partition != attempt.partition ||
           topic_.fate(copies.back()) == Fate::repeat ||
           topic_.fingerprint(copies.back()) != topic_.fingerprint(copy);
  }

  void check(const std::vector<Copy>& copies) {
    const bool has_id = is_id(copies.front().identity);
    const bool listed = is_listed(copies.front().identity);
    int64_t acknowledged = 0;
    bool lost = false;
    bool stored = false;
    visible_.clear();
    for (const Copy& copy : copies) {
      const Fate fate = topic_.fate(copy);
      stored = stored || fate == Fate::visible || fate == Fate::removed ||
               fate == Fate::deleted_early || fate == Fate::unknown;
      if (fate == Fate::visible) visible_.push_back(copy);
      if (fate == Fate::aborted || fate == Fate::repeat || !was_confirmed(copy, copies)) continue;
      if (fate == Fate::unknown && sender(copy).transactional) continue;
      ++acknowledged;
      if (fate != Fate::absent && fate != Fate::replaced && fate != Fate::deleted_early) continue;
      if (std::exchange(lost, true) && has_id) continue;
      findings_.add(topic_, copy, fate == Fate::deleted_early ? deletion_of(copy) : loss_of(copy));
    }
    acknowledged_ += has_id ? std::min<int64_t>(acknowledged, 1) : acknowledged;
    if (acknowledged == 0 && !stored) check_abandoned(copies, listed);
    if (copies.size() == 1 || visible_.empty()) return;
    note_first_sending(copies, has_id ? check_copies_of_id(copies) : check_equal_records(copies));
  }

  Mishap deletion_of(const Copy& copy) const {
    const Try& attempt = topic_.try_of(copy);
    const Time time = deletions_[attempt.partition].premature(attempt, topic_.offset(copy))->time;
    const auto shifted_clock = [&](const KnownFault& known) {
      return known.fault.kind == FaultKind::clock && known.fault.by > Duration::zero() &&
             known.ended.value_or(Time::max()) >= time;
    };
    return {Cause::deleted_early, findings_.struck(Time::min(), time, shifted_clock), time};
  }

  Mishap loss_of(const Copy& copy) const {
    const Try& attempt = topic_.try_of(copy);
    const Partition& partition = topic_.partition(copy);
    const auto usurper =
        std::find_if(partition.reigns.upper_bound(attempt.epoch), partition.reigns.end(),
                     [&](const auto& reign) {
                       const EpochEnd& inherited = reign.second.inherited;
                       return inherited.end <= attempt.offset || inherited.epoch < attempt.epoch;
                     });
    const bool usurped = usurper != partition.reigns.end();
    const Time time = usurped ? std::max(usurper->second.time, attempt.time) : Time::max();
    const auto is_on = [](const KnownFault& known, NodeId node) {
      return std::ranges::count(known.nodes, node) > 0;
    };
    const KnownFault* destroyer =
        findings_.struck(attempt.time - 1s, time, [&](const KnownFault& known) {
          const FaultKind kind = known.fault.kind;
          return (kind == FaultKind::power_cut || kind == FaultKind::wipe ||
                  kind == FaultKind::corrupt) &&
                 (!usurped || is_on(known, usurper->second.leader));
        });
    const KnownFault* deposer = findings_.struck(Time::min(), time, [&](const KnownFault& known) {
      return known.fault.kind != FaultKind::delay && is_on(known, sender(copy).node) &&
             known.ended.value_or(Time::max()) >= attempt.time;
    });
    if (!deposer) deposer = findings_.struck(attempt.time - 10s, time);

    Mishap loss{Cause::last_copy_lost, destroyer ? destroyer : deposer,
                usurped ? time : attempt.time};
    loss.with_acks_1 = sender(copy).acks == 1;
    const FaultKind kind = loss.fault ? loss.fault->fault.kind : FaultKind::heal;
    const auto meanwhile = [&](Time election) {
      return attempt.time <= election && election <= time;
    };
    if (!partition.final && !history_.deleted_topics.contains(partition.id.topic)) {
      loss.cause = Cause::topic_vanished;
    } else if (std::ranges::any_of(partition.unclean_elections, meanwhile)) {
      loss.cause = Cause::unclean_election;
    } else if (destroyer) {
      if (kind == FaultKind::power_cut) loss.cause = Cause::never_synced;
    } else if (loss.with_acks_1) {
      const bool lived_on =
          kind == FaultKind::isolate || kind == FaultKind::cut || kind == FaultKind::pause;
      loss.cause = lived_on ? Cause::split_brain : Cause::leader_died_ahead;
    }
    return loss;
  }

  void check_abandoned(const std::vector<Copy>& copies, bool listed) {
    const Copy& copy = copies.back();
    const Try& attempt = topic_.try_of(copy);
    if (!attempt.in_ledger && !listed) return;
    Mishap mishap{Cause::unanswered, findings_.upset(attempt), attempt.time, true, listed};
    if (sender(copy).transactional || !attempt.in_ledger) {
      if (!listed) return;
      mishap.cause = Cause::transaction_aborted;
    } else if (attempt.answered) {
      mishap.cause = Cause::refused;
      mishap.error = attempt.error;
    } else if (sender(copy).acks == 0) {
      mishap.cause = Cause::unconfirmed;
    }
    // Equal records in one batch are several. Equal ones in other batches may be retries.
    const int64_t alike = std::ranges::count(copies, copy.attempt, &Copy::attempt);
    findings_.add(topic_, copy, mishap, is_id(copy.identity) ? 1 : alike);
  }

  // None unless this topic is the output of others.
  std::optional<size_t> copies_in_inputs(Identity identity) const {
    std::optional<size_t> count;
    for (const Expectation& expectation : options_.expect) {
      const Topic* input = lookup(history_.topics, expectation.input);
      if (!input || std::ranges::count(expectation.outputs, topic_.name) == 0) continue;
      count =
          count.value_or(0) +
          std::ranges::count(std::ranges::equal_range(input->copies, identity, {}, &Copy::identity),
                             Fate::visible, [&](const Copy& copy) { return input->fate(copy); });
    }
    return count;
  }

  bool check_copies_of_id(const std::vector<Copy>& copies) {
    const auto inputs = copies_in_inputs(copies.front().identity);
    for (size_t i = 1; i < visible_.size(); ++i) {
      const Try& earlier = topic_.try_of(visible_[i - 1]);
      const Time time = topic_.try_of(visible_[i]).time;
      const bool confirmed = was_confirmed(visible_[i - 1], copies) || !earlier.in_ledger;
      const bool same = topic_.fingerprint(visible_[i - 1]) == topic_.fingerprint(visible_[i]);
      Mishap mishap{Cause::resent,
                    confirmed ? findings_.struck(earlier.time, time) : findings_.upset(earlier),
                    time};
      if (!confirmed && !sender(visible_[i]).producer.valid() && (same || earlier.fault != 0)) {
        mishap.cause = Cause::retried;
      } else if (inputs) {
        mishap.cause = i < *inputs ? Cause::copied : Cause::reprocessed;
      }
      findings_.add(topic_, visible_[i], mishap);
    }
    return visible_.size() > 1;
  }

  // An application may well send equal records. Only one that follows an attempt which was never
  // confirmed is suspect, and each such attempt explains one.
  bool check_equal_records(const std::vector<Copy>& copies) {
    std::deque<Copy> unconfirmed;
    bool found = false;
    for (const Copy& copy : visible_) {
      const Try& attempt = topic_.try_of(copy);
      if (!attempt.in_ledger || sender(copy).acks == 0) continue;
      if (!unconfirmed.empty() && unconfirmed.front().attempt != copy.attempt) {
        const Cause cause = sender(copy).producer.valid() ? Cause::resent : Cause::retried;
        findings_.add(
            topic_, copy,
            {cause, findings_.upset(topic_.try_of(unconfirmed.front())), attempt.time, false});
        unconfirmed.pop_front();
        found = true;
      }
      if (!was_confirmed(copy, copies)) unconfirmed.push_back(copy);
    }
    return found;
  }

  // For order, a record counts as sent at its first attempt, and its extra copies do not count.
  void note_first_sending(const std::vector<Copy>& copies, bool duplicated) {
    const Copy first = *std::ranges::min_element(
        visible_, {}, [&](const Copy& copy) { return topic_.offset(copy); });
    for (const Copy& copy : visible_) {
      if (duplicated && copy != first) first_tries_[{copy.attempt, copy.index}] = nullptr;
    }
    for (const Copy& copy : copies) {
      if (topic_.try_of(copy).partition != topic_.try_of(first).partition) continue;
      if (copy != first) first_tries_[{first.attempt, first.index}] = &topic_.try_of(copy);
      return;
    }
  }

  // Without a producer id, only the client id tells producers apart.
  void check_order(const Partition& partition) {
    std::map<std::pair<ProducerId, std::string_view>, const Try*> earliest_behind;
    for (const uint32_t number : std::views::reverse(partition.placed)) {
      const Try& attempt = topic_.tries[number];
      const Sender& from = history_.senders[attempt.sender];
      if (!attempt.in_ledger) continue;
      const Try*& earliest = earliest_behind[{from.producer, from.client}];
      for (uint32_t index = attempt.count; index-- > 0;) {
        if (topic_.fates[attempt.first + index] != Fate::visible) continue;
        const auto* retried = lookup(first_tries_, std::pair(number, index));
        const Try* first = retried ? *retried : &attempt;
        if (!first) continue;
        if (!earliest || earliest->time >= first->time) {
          earliest = first;
          continue;
        }
        findings_.add(
            topic_, {0, number, index},
            {from.producer.valid() ? Cause::overtaken_by_resend : Cause::overtaken_by_retry,
             findings_.upset(*earliest), attempt.time});
      }
    }
  }

  const History& history_;
  const Options& options_;
  const Topic& topic_;
  Findings& findings_;
  std::vector<Deletions> deletions_;  // For each partition.
  std::deque<Identity> sent_;
  const KnownFault* last_crash_ = nullptr;
  int64_t acknowledged_ = 0;
  std::vector<Copy> visible_;  // Of the identity in hand.
  std::map<std::pair<uint32_t, uint32_t>, const Try*> first_tries_;
};

}  // namespace

Result<> check_producers(const History& history, const Options& options, Findings& findings,
                         Report& report) {
  for (const auto& [name, topic] : history.topics) {
    TRY(ProducerCheck(history, options, topic, findings).run(report));
  }
  return {};
}

}  // namespace highwater::audit
