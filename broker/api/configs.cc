#include "broker/api/config_values.h"
#include "broker/api/handlers.h"
#include "proto/convert.h"

namespace highwater {
namespace {

using kafka::DescribeConfigsRequest;
using kafka::DescribeConfigsResponse;
using kafka::ResourceType;

constexpr Duration kAlterTimeout = 30s;

kafka::ConfigType type_on_wire(SettingType type) {
  switch (type) {
    case SettingType::boolean:
      return kafka::ConfigType::boolean;
    case SettingType::int32:
      return kafka::ConfigType::int32;
    case SettingType::int64:
      return kafka::ConfigType::int64;
    case SettingType::list:
      return kafka::ConfigType::list;
    case SettingType::string:
      break;
  }
  return kafka::ConfigType::string;
}

Outcome<std::vector<SettingDescription>> settings_of(
    const Services& services, const DescribeConfigsRequest::Resource& resource) {
  if (resource.type == ResourceType::topic) {
    const TopicState* topic = services.image().topic(resource.name);
    if (!topic) return refuse(ErrorCode::unknown_topic_or_partition);
    return describe_topic_settings(services.settings, topic->settings);
  }
  if (resource.type != ResourceType::broker) {
    return refuse(ErrorCode::invalid_request, "Only topics and brokers have settings here.");
  }
  if (resource.name.empty())
    return {};  // The defaults that were set for all brokers while running.
  if (resource.name != std::to_string(services.settings.id.value)) {
    return refuse(ErrorCode::invalid_request, "This is broker {}.", services.settings.id);
  }
  return describe_node_settings(services.settings);
}

DescribeConfigsResponse::Config describe_setting(const DescribeConfigsRequest& request,
                                                 ResourceType resource,
                                                 const SettingDescription& setting) {
  DescribeConfigsResponse::Config config{.name = setting.name,
                                         .value = setting.value,
                                         .read_only = resource == ResourceType::broker,
                                         .source = to_wire(setting.source),
                                         .type = type_on_wire(setting.type)};
  if (request.include_documentation) config.documentation = setting.doc;
  if (request.include_synonyms) {
    const bool own = setting.source == SettingSource::topic || setting.node_name.empty();
    config.synonyms.push_back(
        {own ? setting.name : setting.node_name, config.value, config.source});
  }
  return config;
}

Outcome<> read_changes(const std::vector<kafka::ConfigValue>& configs, pb::AlterSettings& alter) {
  const auto properties = read_configs(configs);
  TRY(properties);
  alter.set_replace_all(true);
  set_properties(alter.mutable_set(), *properties);
  return {};
}

Outcome<> read_changes(const std::vector<kafka::IncrementalAlterConfigsRequest::Config>& configs,
                       pb::AlterSettings& alter) {
  std::vector<kafka::ConfigValue> sets;
  for (const auto& config : configs) {
    if (config.operation == kafka::ConfigOperation::remove) {
      alter.add_unset(config.name);
    } else if (config.operation == kafka::ConfigOperation::set) {
      sets.push_back({config.name, config.value});
    } else {
      return refuse(ErrorCode::invalid_config, "'{:.100}' can only be set or deleted.",
                    config.name);
    }
  }
  TRY(read_changes(sets, alter));
  alter.set_replace_all(false);
  return {};
}

template <class Request>
void alter_configs(Services& services, Call& call, const Request& request) {
  const auto translate = [&](const auto& resource) -> Outcome<pb::ControllerRequest> {
    if (resource.type != ResourceType::topic) {
      return refuse(ErrorCode::invalid_request,
                    "Only a topic's settings can change while running.");
    }
    const TopicState* topic = services.image().topic(resource.name);
    if (!topic) return refuse(ErrorCode::unknown_topic_or_partition);
    pb::ControllerRequest change;
    change.set_validate_only(request.validate_only);
    set_uuid(change.mutable_alter_settings()->mutable_topic(), topic->id);
    TRY(read_changes(resource.configs, *change.mutable_alter_settings()));
    return change;
  };
  std::vector<Outcome<pb::ControllerRequest>> changes;
  kafka::AlterConfigsResponse response;
  for (const auto& resource : request.resources) {
    changes.push_back(translate(resource));
    response.resources.push_back({.type = resource.type, .name = resource.name});
  }
  services.forward(call, std::move(changes), kAlterTimeout,
                   [&call, response](const auto& outcomes) mutable {
                     for (size_t i = 0; i < outcomes.size(); ++i)
                       report(response.resources[i], outcomes[i]);
                     call.reply<Request>(response);
                   });
}

}  // namespace

void handle(Services& services, Call& call, DescribeConfigsRequest request) {
  DescribeConfigsResponse response;
  for (const auto& resource : request.resources) {
    auto& result = response.resources.emplace_back();
    result.type = resource.type;
    result.name = resource.name;
    const auto settings = settings_of(services, resource);
    if (!settings) {
      report(result, settings.error());
      continue;
    }
    const bool all = !resource.keys || resource.keys->empty();
    for (const SettingDescription& setting : *settings) {
      if (all || std::ranges::count(*resource.keys, setting.name) > 0) {
        result.configs.push_back(describe_setting(request, resource.type, setting));
      }
    }
  }
  call.reply<DescribeConfigsRequest>(response);
}

void handle(Services& services, Call& call, kafka::AlterConfigsRequest request) {
  alter_configs(services, call, request);
}

void handle(Services& services, Call& call, kafka::IncrementalAlterConfigsRequest request) {
  alter_configs(services, call, request);
}

}  // namespace highwater
