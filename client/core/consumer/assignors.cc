#include "client/core/consumer/assignors.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/lookup.h"

namespace highwater::client {
namespace {

// Members go by their place in the list.
using Seat = size_t;

std::vector<Seat> subscribers(const std::vector<GroupMember>& members, const std::string& topic) {
  std::vector<Seat> seats;
  for (Seat seat = 0; seat < members.size(); ++seat) {
    if (members[seat].subscription.topics.contains(topic)) seats.push_back(seat);
  }
  return seats;
}

struct Claim {
  int32_t generation = -1;
  std::optional<Seat> owner;  // Nobody, if two members claim it in the same generation.
};

std::map<PartitionName, Claim> latest_claims(const std::vector<GroupMember>& members) {
  std::map<PartitionName, Claim> claims;
  for (Seat seat = 0; seat < members.size(); ++seat) {
    const int32_t generation = members[seat].subscription.generation;
    for (const PartitionName& partition : members[seat].subscription.owned) {
      const auto [found, first] = claims.try_emplace(partition, Claim{generation, seat});
      Claim& claim = found->second;
      if (!first && generation == claim.generation) claim.owner.reset();
      if (generation > claim.generation) claim = {generation, seat};
    }
  }
  return claims;
}

// Partitions in members' hands, and the moves that even them out.
class Hands {
 public:
  struct Pile {
    std::vector<PartitionIndex> kept;   // The member owns these.
    std::vector<PartitionIndex> dealt;  // These are new to it, so passing them on costs nothing.
  };

  Hands(const std::vector<GroupMember>& members, const PartitionCounts& counts)
      : piles_(members.size()), load_(members.size()) {
    for (const auto& [topic, count] : counts) takers_[topic] = subscribers(members, topic);
  }

  const std::map<std::string, Pile>& of(Seat seat) const { return piles_[seat]; }

  void keep(Seat seat, const PartitionName& partition) {
    piles_[seat][partition.topic].kept.push_back(partition.index);
    ++load_[seat];
  }

  void deal(const PartitionName& partition) {
    const std::vector<Seat>& takers = takers_.at(partition.topic);
    if (takers.empty()) return;
    const Seat seat = std::ranges::min(takers, {}, [&](Seat taker) { return load_[taker]; });
    piles_[seat][partition.topic].dealt.push_back(partition.index);
    ++load_[seat];
  }

  // Takes one partition's worth of load from a member to one that has at least two fewer. Where
  // subscriptions differ, the way may lead through others, who each pass a partition on.
  bool level(bool even_kept) {
    std::vector<Seat> donors(load_.size());
    std::iota(donors.begin(), donors.end(), 0);
    std::ranges::stable_sort(donors, std::greater(), [&](Seat seat) { return load_[seat]; });

    Search search{.steps = std::vector<std::optional<Step>>(load_.size())};
    for (const Seat donor : donors) {
      if (search.steps[donor]) continue;  // A fuller member has tried all that this one reaches.
      Seat seat = emptiest_in_reach(donor, even_kept, search);
      if (load_[seat] + 1 >= load_[donor]) continue;
      for (; seat != donor; seat = search.steps[seat]->from) pass(*search.steps[seat], seat);
      return true;
    }
    return false;
  }

 private:
  struct Step {
    Seat from = 0;
    std::string topic;
  };

  struct Search {
    std::vector<std::optional<Step>> steps;  // How each member was reached.
    std::set<std::string> topics;            // Whose takers have all been reached.
  };

  Seat emptiest_in_reach(Seat donor, bool even_kept, Search& search) const {
    search.steps[donor].emplace();
    std::vector<Seat> reached{donor};
    for (size_t next = 0; next < reached.size(); ++next) {
      const Seat giver = reached[next];
      for (const auto& [topic, pile] : piles_[giver]) {
        if (pile.dealt.empty() && (!even_kept || pile.kept.empty())) continue;
        if (!search.topics.insert(topic).second) continue;
        for (const Seat taker : takers_.at(topic)) {
          if (search.steps[taker]) continue;
          search.steps[taker] = Step{giver, topic};
          reached.push_back(taker);
        }
      }
    }
    return std::ranges::min(reached, {}, [&](Seat seat) { return load_[seat]; });
  }

  void pass(const Step& step, Seat to) {
    Pile& pile = piles_[step.from].at(step.topic);
    auto& source = pile.dealt.empty() ? pile.kept : pile.dealt;
    piles_[to][step.topic].dealt.push_back(source.back());
    source.pop_back();
    --load_[step.from];
    ++load_[to];
  }

  std::map<std::string, std::vector<Seat>> takers_;
  std::vector<std::map<std::string, Pile>> piles_;
  std::vector<size_t> load_;
};

}  // namespace

std::string_view protocol_name(Assignor assignor) {
  return assignor == Assignor::range ? "range" : "cooperative-sticky";
}

Shares assign_range(std::vector<GroupMember> members, const PartitionCounts& counts) {
  std::ranges::sort(members, {}, [](const GroupMember& member) {
    return std::tuple(!member.instance_id, member.instance_id.value_or(member.id));
  });
  Shares shares;
  for (const GroupMember& member : members) shares[member.id];
  for (const auto& [topic, count] : counts) {
    const std::vector<Seat> seats = subscribers(members, topic);
    int32_t next = 0;
    for (int64_t place = 0; place < std::ssize(seats); ++place) {
      const int64_t size = count / std::ssize(seats) + (place < count % std::ssize(seats) ? 1 : 0);
      Partitions& share = shares[members[seats[place]].id];
      for (const int64_t end = next + size; next < end; ++next) {
        share.insert({topic, PartitionIndex(next)});
      }
    }
  }
  return shares;
}

Shares assign_cooperative_sticky(const std::vector<GroupMember>& members,
                                 const PartitionCounts& counts) {
  const auto claims = latest_claims(members);
  Hands hands(members, counts);
  std::vector<PartitionName> unowned;
  for (const auto& [topic, count] : counts) {
    for (PartitionName partition{topic, PartitionIndex(0)}; partition.index.value < count;
         partition.index = partition.index.next()) {
      const Claim* claim = lookup(claims, partition);
      if (claim && claim->owner && members[*claim->owner].subscription.topics.contains(topic)) {
        hands.keep(*claim->owner, partition);
      } else {
        unowned.push_back(partition);
      }
    }
  }
  for (const PartitionName& partition : unowned) hands.deal(partition);
  // The first pass finds an even spread if one exists that takes nothing from an owner. That is so
  // in the second round of a rebalance, which is therefore the last.
  for (const bool even_kept : {false, true}) {
    while (hands.level(even_kept)) continue;
  }

  Shares shares;
  for (Seat seat = 0; seat < members.size(); ++seat) {
    Partitions& share = shares[members[seat].id];
    for (const auto& [topic, pile] : hands.of(seat)) {
      for (const PartitionIndex index : pile.kept) share.insert({topic, index});
      for (const PartitionIndex index : pile.dealt) {
        const Claim* claim = lookup(claims, PartitionName{topic, index});
        if (!claim || claim->owner == seat) share.insert({topic, index});
      }
    }
  }
  return shares;
}

}  // namespace highwater::client
