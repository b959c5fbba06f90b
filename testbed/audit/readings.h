#pragma once

// What one group was served of one partition, and how far it has committed. A fetch names no group,
// so it counts for every group that uses its client id.

#include "testbed/audit/history.h"

namespace highwater::audit {

class Reading {
 public:
  Reading(const History& history, const Evidence& evidence, const Partition& partition,
          const std::string& group);

  const std::string& group() const { return *group_; }
  bool has_committed() const { return !commits_.empty(); }
  bool has_read() const { return !servings_.empty(); }
  Offset position() const { return position_; }  // None without a commit.
  Offset baseline() const { return baseline_; }  // The log's start when the group came to it.
  const std::vector<std::string_view>& rivals() const { return rivals_; }  // With its client id.

  std::optional<Time> passed_at(Offset offset) const;  // By the first commit beyond it.
  Offset commit_beyond(Offset offset) const;           // That commit's offset. There is one.
  int times_served(Offset offset) const;
  std::vector<Time> served_at(Offset offset) const;  // In order.

 private:
  void gather_servings(const History& history, const Partition& partition);
  void gather_commits(const History& history, const Evidence& evidence, const Partition& partition);

  const std::string* group_;
  std::vector<std::string_view> rivals_;
  std::vector<Serving> servings_;               // By their first offset.
  std::vector<std::pair<Offset, int>> depths_;  // From this offset on, each was served so often.
  std::vector<Commit> commits_;                 // Those that went further than any before.
  Offset position_;
  Offset baseline_;
};

}  // namespace highwater::audit
