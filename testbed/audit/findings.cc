#include "testbed/audit/findings.h"

#include "base/lookup.h"

namespace highwater::audit {
namespace {

constexpr size_t kExamples = 5;
constexpr Duration kNearby = 2s;

}  // namespace

Findings::Tally& Findings::tally(const PartitionName& partition, const Mishap& mishap,
                                 int64_t count) {
  Tally& found = tallies_
                     .try_emplace({mishap.cause, partition, mishap.fault ? mishap.fault->id : 0,
                                   mishap.certain, mishap.listed, mishap.error,
                                   mishap.group ? *mishap.group : ""},
                                  Tally{mishap})
                     .first->second;
  found.count += count;
  found.mishap.with_acks_1 = found.mishap.with_acks_1 && mishap.with_acks_1;
  found.mishap.time = std::min(found.mishap.time, mishap.time);
  return found;
}

void Findings::add(const Topic& topic, const Copy& copy, const Mishap& mishap, int64_t count) {
  Tally& found = tally(topic.partition(copy).name, mishap, count);
  found.topic = &topic;
  found.copies[{topic.offset(copy), topic.try_of(copy).first + copy.index}] = copy;
  if (found.copies.size() > kExamples) found.copies.erase(std::prev(found.copies.end()));
}

void Findings::add(const std::string& topic, const std::vector<IdList>& lists, Identity id,
                   const Mishap& mishap) {
  Tally& found = tally({topic}, mishap, 1);
  found.lists = &lists;
  if (found.ids.size() < kExamples) found.ids.insert(id);
}

bool Findings::fails(Kind kind, const Mishap& mishap) const {
  if (options_.allow.contains(kind)) return false;
  if (options_.fail_on.contains(kind)) return true;
  if (kind == Kind::duplicated) return options_.exactly_once && mishap.certain;
  if (kind == Kind::abandoned) return mishap.listed;
  return kind != Kind::reordered && kind != Kind::redelivered;
}

Result<std::vector<Finding>> Findings::finish() {
  std::vector<Finding> findings;
  for (auto& [key, found] : tallies_) {
    const Mishap& mishap = found.mishap;
    const Explanation why = explain(mishap.cause);
    Finding finding{.kind = why.kind,
                    .stage = std::string(why.stage),
                    .certain = mishap.certain,
                    .fails = fails(why.kind, mishap),
                    .with_acks_1 = mishap.with_acks_1,
                    .partition = std::get<PartitionName>(key),
                    .count = found.count,
                    .cause = fmt::format(fmt::runtime(why.cause), name_of(mishap.error)),
                    .advice = std::string(why.advice),
                    .time = mishap.time};
    if (mishap.with_acks_1 && why.stage == "broker")
      finding.advice += " The producer also needs acks=all.";
    if (mishap.group) finding.group = *mishap.group;
    if (mishap.fault) finding.fault = mishap.fault->words;
    for (const auto& [place, copy] : found.copies) {
      finding.examples.push_back(history_.example(*found.topic, copy));
    }
    for (size_t i = 0; found.lists && i < found.lists->size(); ++i) {
      TRY((*found.lists)[i].read([&, &ids = found.ids](std::string_view id) {
        if (ids.erase(identity_of_id(id)) > 0) finding.examples.push_back({std::string(id)});
      }));
    }
    findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(!finding.fails, finding.kind == Kind::redelivered, finding.time);
  });
  return findings;
}

const KnownFault* Findings::struck(Time from, Time to, const Suspect& suspect) const {
  const KnownFault* latest = nullptr;
  for (const auto& [id, known] : history_.faults) {
    const auto after = std::ranges::upper_bound(known.strikes, to);
    if (after == known.strikes.begin() || *std::prev(after) < from) continue;
    if (suspect && !suspect(known)) continue;
    from = *std::prev(after);
    latest = &known;
  }
  return latest;
}

const KnownFault* Findings::upset(const Try& attempt) const {
  if (attempt.fault != 0) return lookup(history_.faults, attempt.fault);
  const auto in_force = [&](const KnownFault& known) {
    return !known.fault.is_for_requests() && known.ended.value_or(Time::max()) >= attempt.time;
  };
  const auto ends_its_node = [&](const KnownFault& known) {
    return known.fault.kind != Fault::Kind::delay && in_force(known) &&
           std::ranges::count(known.nodes, history_.senders[attempt.sender].node) > 0;
  };
  const KnownFault* found = struck(Time::min(), attempt.time + kNearby, ends_its_node);
  if (!found) found = struck(Time::min(), attempt.time, in_force);
  return found ? found : struck(attempt.time - kNearby, attempt.time + kNearby);
}

Result<std::deque<Identity>> ids_listed(const std::vector<IdList>& lists,
                                        const std::string& topic) {
  std::deque<Identity> ids;
  for (const IdList& list : lists) {
    if (list.topic != topic) continue;
    TRY(list.read([&](std::string_view id) { ids.push_back(identity_of_id(id)); }));
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

void for_each_identity(const Topic& topic, const std::function<void(std::vector<Copy>&)>& visit) {
  std::vector<Copy> same;
  for (auto next = topic.copies.begin(); next != topic.copies.end(); same.clear()) {
    do {
      same.push_back(*next++);
    } while (next != topic.copies.end() && next->identity == same.front().identity);
    if (same.size() > 1) {
      std::ranges::stable_sort(same, {}, [&](const Copy& copy) { return topic.try_of(copy).time; });
    }
    visit(same);
  }
}

}  // namespace highwater::audit
