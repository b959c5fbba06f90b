#pragma once

// The classic group protocol: members join, receive their assignments, stay and leave.

#include "base/bytes.h"
#include "proto/kafka/messages/common.h"

namespace highwater::kafka {

struct JoinGroupResponse {
  struct Member {
    std::string member_id;
    std::optional<std::string> group_instance_id;
    Bytes metadata;

    void fields(auto& wire) {
      wire(member_id);
      wire(group_instance_id, since(5));
      wire(metadata);
    }
  };

  Millis throttle_time = 0ms;
  ErrorCode error = ErrorCode::none;
  int32_t generation = -1;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol_name;
  std::string leader;
  bool skip_assignment = false;
  std::string member_id;
  std::vector<Member> members;  // For the leader only.

  void fields(auto& wire) {
    wire(throttle_time, since(2));
    wire(error);
    wire(generation);
    wire(protocol_type, since(7));
    wire(protocol_name, nullable_since(7));
    wire(leader);
    wire(skip_assignment, since(9));
    wire(member_id);
    wire(members);
  }
};

struct JoinGroupRequest {
  static constexpr Api kApi{
      .key = 11, .name = "JoinGroup", .oldest = 0, .newest = 9, .first_flexible = 6};
  using Response = JoinGroupResponse;

  // For consumers, an assignor and a subscription.
  struct Protocol {
    std::string name;
    Bytes metadata;

    bool operator==(const Protocol&) const = default;
    void fields(auto& wire) {
      wire(name);
      wire(metadata);
    }
  };

  std::string group_id;
  Millis session_timeout = 0ms;
  Millis rebalance_timeout = -1ms;
  std::string member_id;
  std::optional<std::string> group_instance_id;
  std::string protocol_type;
  std::vector<Protocol> protocols;  // In order of preference.
  std::optional<std::string> reason;

  void fields(auto& wire) {
    wire(group_id);
    wire(session_timeout);
    wire(rebalance_timeout, since(1));
    wire(member_id);
    wire(group_instance_id, since(5));
    wire(protocol_type);
    wire(protocols);
    wire(reason, since(8));
  }
};

struct SyncGroupResponse {
  Millis throttle_time = 0ms;
  ErrorCode error = ErrorCode::none;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol_name;
  Bytes assignment;

  void fields(auto& wire) {
    wire(throttle_time, since(1));
    wire(error);
    wire(protocol_type, since(5));
    wire(protocol_name, since(5));
    wire(assignment);
  }
};

struct SyncGroupRequest {
  static constexpr Api kApi{
      .key = 14, .name = "SyncGroup", .oldest = 0, .newest = 5, .first_flexible = 4};
  using Response = SyncGroupResponse;

  struct Assignment {
    std::string member_id;
    Bytes assignment;

    void fields(auto& wire) {
      wire(member_id);
      wire(assignment);
    }
  };

  std::string group_id;
  int32_t generation = -1;
  std::string member_id;
  std::optional<std::string> group_instance_id;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol_name;
  std::vector<Assignment> assignments;  // From the leader only.

  void fields(auto& wire) {
    wire(group_id);
    wire(generation);
    wire(member_id);
    wire(group_instance_id, since(3));
    wire(protocol_type, since(5));
    wire(protocol_name, since(5));
    wire(assignments);
  }
};

struct HeartbeatResponse {
  Millis throttle_time = 0ms;
  ErrorCode error = ErrorCode::none;

  void fields(auto& wire) {
    wire(throttle_time, since(1));
    wire(error);
  }
};

struct HeartbeatRequest {
  static constexpr Api kApi{
      .key = 12, .name = "Heartbeat", .oldest = 0, .newest = 4, .first_flexible = 4};
  using Response = HeartbeatResponse;

  std::string group_id;
  int32_t generation = -1;
  std::string member_id;
  std::optional<std::string> group_instance_id;

  void fields(auto& wire) {
    wire(group_id);
    wire(generation);
    wire(member_id);
    wire(group_instance_id, since(3));
  }
};

struct LeaveGroupResponse {
  struct Member {
    std::string member_id;
    std::optional<std::string> group_instance_id;
    ErrorCode error = ErrorCode::none;

    void fields(auto& wire) {
      wire(member_id);
      wire(group_instance_id);
      wire(error);
    }
  };

  Millis throttle_time = 0ms;
  ErrorCode error = ErrorCode::none;
  std::vector<Member> members;

  void fields(auto& wire) {
    wire(throttle_time, since(1));
    wire(error);
    wire(members, since(3));
  }
};

struct LeaveGroupRequest {
  static constexpr Api kApi{
      .key = 13, .name = "LeaveGroup", .oldest = 0, .newest = 5, .first_flexible = 4};
  using Response = LeaveGroupResponse;

  struct Member {
    std::string member_id;  // An operator may name a static member by its instance alone.
    std::optional<std::string> group_instance_id;
    std::optional<std::string> reason;

    void fields(auto& wire) {
      wire(member_id);
      wire(group_instance_id);
      wire(reason, since(5));
    }
  };

  std::string group_id;
  std::string member_id;
  std::vector<Member> members;

  void fields(auto& wire) {
    wire(group_id);
    wire(member_id, until(2));
    wire(members, since(3));
  }
};

}  // namespace highwater::kafka
