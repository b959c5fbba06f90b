#pragma once

// Reading and changing the settings of topics and brokers.

#include "proto/kafka/messages/common.h"

namespace highwater::kafka {

enum class ResourceType : int8_t { unknown = 0, topic = 2, broker = 4, broker_logger = 8 };

enum class ConfigSource : int8_t {
  unknown = 0,
  topic = 1,
  dynamic_broker = 2,
  dynamic_default_broker = 3,
  static_broker = 4,
  default_value = 5,
};

enum class ConfigType : int8_t {
  unknown = 0,
  boolean = 1,
  string = 2,
  int32 = 3,
  int16 = 4,
  int64 = 5,
  float64 = 6,
  list = 7,
  class_name = 8,
  password = 9,
};

enum class ConfigOperation : int8_t { set = 0, remove = 1, append = 2, subtract = 3 };

struct ConfigValue {
  std::string name;
  std::optional<std::string> value;

  void fields(auto& wire) {
    wire(name);
    wire(value);
  }
};

struct DescribeConfigsResponse {
  // A place that gives the setting a value, listed from the one that wins to the default.
  struct Synonym {
    std::string name;
    std::optional<std::string> value;
    ConfigSource source = ConfigSource::unknown;

    void fields(auto& wire) {
      wire(name);
      wire(value);
      wire(source);
    }
  };

  struct Config {
    std::string name;
    std::optional<std::string> value;
    bool read_only = false;
    ConfigSource source = ConfigSource::unknown;
    bool is_sensitive = false;
    std::vector<Synonym> synonyms;
    ConfigType type = ConfigType::unknown;
    std::optional<std::string> documentation;

    void fields(auto& wire) {
      wire(name);
      wire(value);
      wire(read_only);
      wire(source);
      wire(is_sensitive);
      wire(synonyms);
      wire(type, since(3));
      wire(documentation, since(3));
    }
  };

  struct Resource {
    ErrorCode error = ErrorCode::none;
    std::optional<std::string> error_message;
    ResourceType type = ResourceType::unknown;
    std::string name;
    std::vector<Config> configs;

    void fields(auto& wire) {
      wire(error);
      wire(error_message);
      wire(type);
      wire(name);
      wire(configs);
    }
  };

  Millis throttle_time = 0ms;
  std::vector<Resource> resources;

  void fields(auto& wire) {
    wire(throttle_time);
    wire(resources);
  }
};

struct DescribeConfigsRequest {
  static constexpr Api kApi{
      .key = 32, .name = "DescribeConfigs", .oldest = 1, .newest = 4, .first_flexible = 4};
  using Response = DescribeConfigsResponse;

  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    std::optional<std::vector<std::string>> keys;  // Null: all of them.

    void fields(auto& wire) {
      wire(type);
      wire(name);
      wire(keys);
    }
  };

  std::vector<Resource> resources;
  bool include_synonyms = false;
  bool include_documentation = false;

  void fields(auto& wire) {
    wire(resources);
    wire(include_synonyms);
    wire(include_documentation, since(3));
  }
};

struct AlterConfigsResponse {
  struct Resource {
    ErrorCode error = ErrorCode::none;
    std::optional<std::string> error_message;
    ResourceType type = ResourceType::unknown;
    std::string name;

    void fields(auto& wire) {
      wire(error);
      wire(error_message);
      wire(type);
      wire(name);
    }
  };

  Millis throttle_time = 0ms;
  std::vector<Resource> resources;

  void fields(auto& wire) {
    wire(throttle_time);
    wire(resources);
  }
};

// Replaces all the settings of each resource.
struct AlterConfigsRequest {
  static constexpr Api kApi{
      .key = 33, .name = "AlterConfigs", .oldest = 0, .newest = 2, .first_flexible = 2};
  using Response = AlterConfigsResponse;

  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    std::vector<ConfigValue> configs;

    void fields(auto& wire) {
      wire(type);
      wire(name);
      wire(configs);
    }
  };

  std::vector<Resource> resources;
  bool validate_only = false;

  void fields(auto& wire) {
    wire(resources);
    wire(validate_only);
  }
};

using IncrementalAlterConfigsResponse = AlterConfigsResponse;

// Changes only the settings that it names.
struct IncrementalAlterConfigsRequest {
  static constexpr Api kApi{
      .key = 44, .name = "IncrementalAlterConfigs", .oldest = 0, .newest = 1, .first_flexible = 1};
  using Response = IncrementalAlterConfigsResponse;

  struct Config {
    std::string name;
    ConfigOperation operation = ConfigOperation::set;
    std::optional<std::string> value;

    void fields(auto& wire) {
      wire(name);
      wire(operation);
      wire(value);
    }
  };

  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    std::vector<Config> configs;

    void fields(auto& wire) {
      wire(type);
      wire(name);
      wire(configs);
    }
  };

  std::vector<Resource> resources;
  bool validate_only = false;

  void fields(auto& wire) {
    wire(resources);
    wire(validate_only);
  }
};

}  // namespace highwater::kafka
