#include "testbed/audit/readings.h"

#include "base/lookup.h"

namespace highwater::audit {

Reading::Reading(const History& history, const Evidence& evidence, const Partition& partition,
                 const std::string& group)
    : group_(&group), baseline_(partition.start) {
  gather_servings(history, partition);
  gather_commits(history, evidence, partition);
  if (has_committed()) baseline_ = std::min(baseline_, commits_.front().offset);
}

void Reading::gather_servings(const History& history, const Partition& partition) {
  const auto& clients = history.clients_of_group.at(*group_);
  for (const auto& [other, unused] : partition.groups) {
    const auto is_ours = [&](const std::string* client) { return clients.contains(client); };
    if (other != *group_ && std::ranges::any_of(history.clients_of_group.at(other), is_ours)) {
      rivals_.push_back(other);
    }
  }

  // An application that keeps its own offsets may fetch before it ever names its group.
  const Time since = rivals_.empty() ? Time::min() : partition.groups.at(*group_).first_seen;
  std::map<LeaderEpoch, Offset> shared_ends;
  std::vector<std::pair<Offset, int>> steps;
  for (Serving serving : partition.servings) {
    if (!clients.contains(serving.client) || serving.time < since) continue;
    if (!shared_ends.contains(serving.epoch))
      shared_ends[serving.epoch] = partition.shared_end(serving.epoch);
    serving.end = std::min(serving.end, shared_ends[serving.epoch]);  // Others lie there now.
    baseline_ = std::min(baseline_, serving.log_start);
    if (serving.end <= serving.from) continue;
    servings_.push_back(serving);
    steps.emplace_back(serving.from, 1);
    steps.emplace_back(serving.end, -1);
  }
  std::ranges::sort(servings_, {}, &Serving::from);
  std::ranges::sort(steps);
  int depth = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    depth += steps[i].second;
    if (i + 1 < steps.size() && steps[i + 1].first == steps[i].first) continue;
    if (depths_.empty() || depths_.back().second != depth)
      depths_.emplace_back(steps[i].first, depth);
  }
}

void Reading::gather_commits(const History& history, const Evidence& evidence,
                             const Partition& partition) {
  std::vector<Commit> all = partition.groups.at(*group_).commits;
  std::erase_if(all, [&](const Commit& commit) {
    return commit.producer.valid() &&
           history.outcome(commit.producer, commit.epoch, commit.time) != true;
  });
  std::ranges::sort(all, {}, &Commit::time);
  // A commit takes effect even if its coordinator dies before it can answer.
  const auto* offsets = partition.final ? lookup(evidence.committed, *group_) : nullptr;
  if (const Offset* last = offsets ? lookup(*offsets, partition.name) : nullptr) {
    all.push_back({evidence.time, *last});
  }
  for (const Commit& commit : all) {
    if (commits_.empty() || commit.offset > commits_.back().offset) commits_.push_back(commit);
    position_ = commit.offset;
  }
}

std::optional<Time> Reading::passed_at(Offset offset) const {
  const auto commit = std::ranges::upper_bound(commits_, offset, {}, &Commit::offset);
  return commit == commits_.end() ? std::nullopt : std::optional(commit->time);
}

Offset Reading::commit_beyond(Offset offset) const {
  return std::ranges::upper_bound(commits_, offset, {}, &Commit::offset)->offset;
}

int Reading::times_served(Offset offset) const {
  const auto after = std::ranges::upper_bound(depths_, offset, {}, &std::pair<Offset, int>::first);
  return after == depths_.begin() ? 0 : std::prev(after)->second;
}

std::vector<Time> Reading::served_at(Offset offset) const {
  std::vector<Time> times;
  const auto wanted = static_cast<size_t>(times_served(offset));
  auto serving = std::ranges::upper_bound(servings_, offset, {}, &Serving::from);
  while (times.size() < wanted) {
    if ((--serving)->end > offset) times.push_back(serving->time);
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace highwater::audit
