#pragma once

// Looks at a cluster and changes it. Any number of threads may share one. Each call tries for up to
// default.api.timeout.ms. A change reaches each broker a moment after the call returns.
// A change that was made succeeds even if the reply to it was lost.

#include <memory>

#include "client/core/admin_types.h"
#include "client/core/failure.h"

namespace highwater::client {

class Admin {
 public:
  // Checks the settings. Nothing connects until it is needed.
  static Answer<Admin> create(const Properties& settings);

  Admin(Admin&&) noexcept;
  Admin& operator=(Admin&&) noexcept;
  ~Admin();

  Answer<ClusterDescription> describe_cluster();

  Answer<> create_topic(const NewTopic& topic);  // Returns once every broker that answers has it.
  Answer<> delete_topic(const std::string& topic);
  Answer<std::vector<TopicDescription>> list_topics();  // By name, internal ones too.
  Answer<TopicDescription> describe_topic(const std::string& topic);
  Answer<> grow_topic(const std::string& topic, int32_t partitions);  // To this many in all.
  Answer<TopicSettingValues> topic_settings(const std::string& topic);
  Answer<> alter_topic_settings(const std::string& topic, const SettingChanges& changes);

  Answer<PartitionOffsets> list_offsets(const std::vector<PartitionName>& partitions,
                                        OffsetQuery query);
  Answer<Offset> delete_records(const PartitionName& partition, Offset before);  // The new start.

  // Begins to move the partition to these brokers. Without any, cancels its move.
  Answer<> reassign(const PartitionName& partition,
                    const std::optional<std::vector<NodeId>>& replicas);
  Answer<Reassignments> list_reassignments();
  Answer<> elect_leader(const PartitionName& partition, Election election);  // If one is needed.

  Answer<std::vector<GroupListing>> list_groups();                    // By id.
  Answer<GroupDescription> describe_group(const std::string& group);  // Or `group_id_not_found`.
  Answer<> delete_group(const std::string& group);
  Answer<GroupOffsets> group_offsets(const std::string& group);

  // Fails with `non_empty_group` while the group has members.
  Answer<> set_group_offsets(const std::string& group, const GroupOffsets& offsets);
  Answer<> delete_group_offsets(const std::string& group,
                                const std::vector<PartitionName>& partitions);

  // For each partition that the group has committed in, or that a member holds.
  Answer<GroupLag> group_lag(const std::string& group);

 private:
  struct State;

  explicit Admin(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace highwater::client
