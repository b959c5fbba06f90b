#pragma once

// Creating, growing and deleting topics, and seeing which of their replicas are moving.

#include "proto/kafka/messages/common.h"
#include "proto/kafka/messages/configs.h"

namespace highwater::kafka {

struct CreateTopicsResponse {
  struct Config {
    std::string name;
    std::optional<std::string> value;
    bool read_only = false;
    ConfigSource source = ConfigSource::unknown;
    bool is_sensitive = false;

    void fields(auto& wire) {
      wire(name);
      wire(value);
      wire(read_only);
      wire(source);
      wire(is_sensitive);
    }
  };

  struct Topic {
    std::string name;
    TopicId id;
    ErrorCode error = ErrorCode::none;
    std::optional<std::string> error_message;
    ErrorCode config_error = ErrorCode::none;  // Why `configs` is left out.
    int32_t num_partitions = -1;
    int16_t replication_factor = -1;
    std::optional<std::vector<Config>> configs = std::vector<Config>();

    void fields(auto& wire) {
      wire(name);
      wire(id, since(7));
      wire(error);
      wire(error_message);
      wire(config_error, since(5).tagged(0));
      wire(num_partitions, since(5));
      wire(replication_factor, since(5));
      wire(configs, since(5));
    }
  };

  Millis throttle_time = 0ms;
  std::vector<Topic> topics;

  void fields(auto& wire) {
    wire(throttle_time);
    wire(topics);
  }
};

struct CreateTopicsRequest {
  static constexpr Api kApi{
      .key = 19, .name = "CreateTopics", .oldest = 2, .newest = 7, .first_flexible = 5};
  using Response = CreateTopicsResponse;

  struct Assignment {
    PartitionIndex index;
    std::vector<NodeId> replicas;

    void fields(auto& wire) {
      wire(index);
      wire(replicas);
    }
  };

  // Either number is -1 for the broker's default, and both are if there are assignments.
  struct Topic {
    std::string name;
    int32_t num_partitions = -1;
    int16_t replication_factor = -1;
    std::vector<Assignment> assignments;
    std::vector<ConfigValue> configs;

    void fields(auto& wire) {
      wire(name);
      wire(num_partitions);
      wire(replication_factor);
      wire(assignments);
      wire(configs);
    }
  };

  std::vector<Topic> topics;
  Millis timeout = 60s;
  bool validate_only = false;

  void fields(auto& wire) {
    wire(topics);
    wire(timeout);
    wire(validate_only);
  }
};

struct DeleteTopicsResponse {
  struct Topic {
    std::optional<std::string> name;
    TopicId id;
    ErrorCode error = ErrorCode::none;
    std::optional<std::string> error_message;

    void fields(auto& wire) {
      wire(name, nullable_since(6));
      wire(id, since(6));
      wire(error);
      wire(error_message, since(5));
    }
  };

  Millis throttle_time = 0ms;
  std::vector<Topic> topics;

  void fields(auto& wire) {
    wire(throttle_time);
    wire(topics);
  }
};

struct DeleteTopicsRequest {
  static constexpr Api kApi{
      .key = 20, .name = "DeleteTopics", .oldest = 1, .newest = 6, .first_flexible = 4};
  using Response = DeleteTopicsResponse;

  // By name or by id, never both.
  struct Topic {
    std::optional<std::string> name;
    TopicId id;

    void fields(auto& wire) {
      wire(name);
      wire(id);
    }
  };

  std::vector<Topic> topics;
  std::vector<std::string> topic_names;
  Millis timeout = 60s;

  // Whichever of the two lists this version has.
  std::vector<Topic> all_topics() const {
    std::vector<Topic> all = topics;
    for (const std::string& name : topic_names) all.push_back({.name = name});
    return all;
  }

  void fields(auto& wire) {
    wire(topics, since(6));
    wire(topic_names, until(5));
    wire(timeout);
  }
};

struct CreatePartitionsResponse {
  struct Topic {
    std::string name;
    ErrorCode error = ErrorCode::none;
    std::optional<std::string> error_message;

    void fields(auto& wire) {
      wire(name);
      wire(error);
      wire(error_message);
    }
  };

  Millis throttle_time = 0ms;
  std::vector<Topic> topics;

  void fields(auto& wire) {
    wire(throttle_time);
    wire(topics);
  }
};

struct CreatePartitionsRequest {
  static constexpr Api kApi{
      .key = 37, .name = "CreatePartitions", .oldest = 0, .newest = 3, .first_flexible = 2};
  using Response = CreatePartitionsResponse;

  struct Assignment {
    std::vector<NodeId> replicas;

    void fields(auto& wire) { wire(replicas); }
  };

  struct Topic {
    std::string name;
    int32_t count = 0;                                   // The new total.
    std::optional<std::vector<Assignment>> assignments;  // One for each added partition.

    void fields(auto& wire) {
      wire(name);
      wire(count);
      wire(assignments);
    }
  };

  std::vector<Topic> topics;
  Millis timeout = 60s;
  bool validate_only = false;

  void fields(auto& wire) {
    wire(topics);
    wire(timeout);
    wire(validate_only);
  }
};

}  // namespace highwater::kafka
