#include "broker/coordinators/groups/consumer/assignors.h"

#include <algorithm>

namespace highwater {
namespace {

// For each topic, the positions of its subscribers among the members.
std::map<TopicId, std::vector<size_t>> subscribers_by_topic(const AssignorInput& input) {
  std::map<TopicId, std::vector<size_t>> subscribers;
  for (size_t member = 0; member < input.members.size(); ++member) {
    for (const TopicId topic : input.members[member].topics) subscribers[topic].push_back(member);
  }
  return subscribers;
}

class UniformAssignor {
 public:
  explicit UniformAssignor(const AssignorInput& input)
      : input_(input), targets_(input.members.size()), unwanted_by_(input.members.size()) {}

  TargetAssignment assign() && {
    hand_out_all_but(keep_last_targets());
    // Each move lowers the sum of the squares of the members' counts, so this ends.
    for (bool moved = true; moved;) moved = balance();
    return std::move(targets_);
  }

 private:
  using Rank = std::pair<size_t, size_t>;  // A member's count of partitions, and its position.

  Rank rank(size_t member) const { return {targets_[member].size(), member}; }

  PartitionSet keep_last_targets() {
    PartitionSet kept;
    for (size_t member = 0; member < targets_.size(); ++member) {
      for (const PartitionId& partition : input_.members[member].target) {
        if (!input_.members[member].topics.contains(partition.topic)) continue;
        if (partition.index.value >= input_.partition_counts.at(partition.topic)) continue;
        targets_[member].insert(partition);
        kept.insert(partition);
      }
    }
    return kept;
  }

  // Each goes to the subscriber that has fewest. Topics that leave the least choice go first.
  void hand_out_all_but(const PartitionSet& kept) {
    const auto subscribers = subscribers_by_topic(input_);
    std::set<std::pair<size_t, TopicId>> topics;
    for (const auto& [topic, members] : subscribers) topics.emplace(members.size(), topic);
    for (const auto& [choices, topic] : topics) {
      std::set<Rank> ranks;
      for (PartitionIndex index(0); index.value < input_.partition_counts.at(topic);
           index = index.next()) {
        if (kept.contains({topic, index})) continue;
        if (ranks.empty()) {
          for (const size_t member : subscribers.at(topic)) ranks.insert(rank(member));
        }
        const size_t taker = ranks.extract(ranks.begin()).value().second;
        targets_[taker].insert({topic, index});
        ranks.insert(rank(taker));
      }
    }
  }

  // The member with the most gives to the one with the fewest that can take from it. One that can
  // give nothing is passed over until the next round. False if nothing moved.
  bool balance() {
    std::set<Rank> ranks;
    for (size_t member = 0; member < targets_.size(); ++member) ranks.insert(rank(member));
    bool moved = false;
    while (!ranks.empty()) {
      const size_t giver = ranks.extract(std::prev(ranks.end())).value().second;
      for (const Rank& candidate : ranks) {
        const auto [count, taker] = candidate;  // A copy, since it is about to be erased.
        if (count + 2 > targets_[giver].size()) break;
        unwanted_by_[giver].resize(targets_.size());
        if (unwanted_by_[giver][taker]) continue;
        const std::optional<PartitionId> partition = movable(giver, taker);
        unwanted_by_[giver][taker] = !partition;
        if (!partition) continue;
        unwanted_by_[taker].clear();
        ranks.erase(rank(taker));
        targets_[taker].insert(targets_[giver].extract(*partition));
        ranks.insert({rank(giver), rank(taker)});
        moved = true;
        break;
      }
    }
    return moved;
  }

  // The giver's last partition of a topic that the taker subscribes to.
  std::optional<PartitionId> movable(size_t giver, size_t taker) const {
    const PartitionSet& held = targets_[giver];
    for (auto end = held.end(); end != held.begin();) {
      const PartitionId last = *std::prev(end);
      if (input_.members[taker].topics.contains(last.topic)) return last;
      end = held.lower_bound({last.topic, PartitionIndex(0)});
    }
    return std::nullopt;
  }

  const AssignorInput& input_;
  TargetAssignment targets_;
  // For each member, those known to want none of its partitions. They stay the ones with fewest,
  // so without this every move would try each of them against each of the giver's topics.
  std::vector<std::vector<bool>> unwanted_by_;
};

}  // namespace

TargetAssignment assign_uniform(const AssignorInput& input) {
  return UniformAssignor(input).assign();
}

TargetAssignment assign_range(const AssignorInput& input) {
  // A static member's id changes when it restarts. Its place must not, so static members come
  // first, in the order of their instance ids.
  const auto place = [&](size_t position) {
    const AssignorInput::Member& member = input.members[position];
    return std::pair(!member.instance_id,
                     std::string_view(member.instance_id ? *member.instance_id : member.id));
  };
  TargetAssignment targets(input.members.size());
  for (auto& [topic, members] : subscribers_by_topic(input)) {
    std::ranges::sort(members, {}, place);
    const auto partitions = static_cast<size_t>(input.partition_counts.at(topic));
    PartitionIndex next(0);
    for (size_t i = 0; i < members.size(); ++i) {
      const size_t share = partitions / members.size() + (i < partitions % members.size() ? 1 : 0);
      for (size_t given = 0; given < share; ++given, next = next.next()) {
        targets[members[i]].insert({topic, next});
      }
    }
  }
  return targets;
}

}  // namespace highwater
