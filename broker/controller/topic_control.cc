#include "broker/controller/topic_control.h"

#include "broker/metadata/topic_name.h"
#include "proto/convert.h"
#include "proto/kafka/messages/quorum.h"

namespace highwater {
namespace {

// A topic whose name differs only in having '.' for '_' or the reverse. So as not to look at every
// topic, it tries both at each such place, and follows only the prefixes that some name has.
std::optional<std::string> find_colliding_name(const Image& image, const std::string& name) {
  std::vector<std::string> prefixes{""};
  while (!prefixes.empty()) {
    std::string prefix = std::move(prefixes.back());
    prefixes.pop_back();
    const size_t separator = name.find_first_of("._", prefix.size());
    prefix += name.substr(prefix.size(), separator - prefix.size());
    const auto first = image.topic_ids().lower_bound(prefix);
    if (first == image.topic_ids().end() || !first->first.starts_with(prefix)) continue;
    if (separator != std::string::npos) {
      prefixes.insert(prefixes.end(), {prefix + '.', prefix + '_'});
    } else if (first->first == prefix) {
      return prefix;
    }
  }
  return std::nullopt;
}

}  // namespace

ApiResult<> TopicControl::create(const pb::CreateTopic& request, bool validate_only) {
  TRY(check_topic_name(request.name()));
  TRY(check_name_is_free(request.name()));
  const TopicState topic{world_.random.uuid(), request.name(), to_properties(request.settings())};
  TRY(check_topic_settings(settings_, pending_.image(), {}, topic.settings));
  const auto assignment =
      place(pending_.image(), request.partitions(), request.replication_factor(),
            request.assignments(), settings_.limits.partitions);
  TRY(assignment);
  if (validate_only) return {};

  world_.events.emit(EventKind::topic_created, "topic {} is created; partitions: {}, replicas: {}",
                     topic.name, request.partitions(), request.replication_factor());
  pending_.write(topic);
  write_partitions(topic.id, 0, *assignment);
  return {};
}

ApiResult<> TopicControl::add_partitions(const pb::AddPartitions& request, bool validate_only) {
  const auto topic = find(to_uuid(request.topic()));
  TRY(topic);
  const auto partitions = pending_.image().partitions_of(topic->id);
  const int count = static_cast<int>(partitions.size());
  if (request.total() <= count) {
    return refuse(ErrorCode::invalid_partitions, "Topic '{}' already has {} partitions.",
                  topic->name, count);
  }
  const auto assignment =
      place(pending_.image(), request.total() - count, partitions.front()->replication_factor(),
            request.assignments(), settings_.limits.partitions);
  TRY(assignment);
  if (validate_only) return {};

  world_.events.emit(EventKind::topic_changed, "topic {} grows to {} partitions", topic->name,
                     request.total());
  write_partitions(topic->id, count, *assignment);
  return {};
}

ApiResult<> TopicControl::alter_settings(const pb::AlterSettings& request, bool validate_only) {
  auto topic = find(to_uuid(request.topic()));
  auto settings = altered_topic_settings(settings_, pending_.image(),
                                         topic ? topic->settings : Properties(), request);
  TRY(settings);  // Kafka too names a bad value before a missing topic.
  TRY(topic);
  if (validate_only) return {};

  topic->settings = std::move(*settings);
  std::string text;
  for (const auto& [name, value] : topic->settings) text += fmt::format(" {}={}", name, value);
  world_.events.emit(EventKind::topic_changed, "topic {} has the settings{}", topic->name,
                     text.empty() ? " of the cluster" : text);
  pending_.write(*topic);
  replication_.update_topic(topic->id);
  return {};
}

ApiResult<> TopicControl::remove(TopicId id) {
  const auto topic = find(id);
  TRY(topic);
  world_.events.emit(EventKind::topic_deleted, PartitionName{topic->name}, "topic {} is deleted",
                     topic->name);
  pending_.write(TopicRemoval{id});
  return {};
}

ApiResult<TopicState> TopicControl::find(TopicId id) const {
  if (const TopicState* topic = pending_.image().topic(id)) return *topic;
  return refuse(ErrorCode::unknown_topic_or_partition, "There is no such topic.");
}

ApiResult<> TopicControl::check_name_is_free(const std::string& name) const {
  if (name == kafka::kMetadataTopic) {
    return refuse(ErrorCode::invalid_request, "'{}' is the name of the metadata log.", name);
  }
  if (pending_.image().topic(name)) {
    return refuse(ErrorCode::topic_already_exists, "Topic '{}' already exists.", name);
  }
  // Kafka's metrics cannot tell '.' from '_', so a pair of names that worked here would fail there.
  if (const auto other = find_colliding_name(pending_.image(), name)) {
    return refuse(ErrorCode::invalid_topic_exception, "The name '{}' collides with '{}'.", name,
                  *other);
  }
  return {};
}

void TopicControl::write_partitions(TopicId topic, int first, const TopicAssignment& assignment) {
  PartitionIndex index(first);
  for (const std::vector<NodeId>& replicas : assignment) {
    PartitionState partition{.id = {topic, index}, .replicas = replicas};
    for (const NodeId replica : replicas) {
      if (!pending_.image().is_live(replica)) {
        // The log is empty, so a replica that is down is complete until something can commit.
        partition.elr.insert(replica);
        continue;
      }
      partition.isr.insert(replica);
      if (!partition.leader.valid()) partition.leader = partition.last_known_leader = replica;
    }
    pending_.write(std::move(partition));
    index = index.next();
  }
  replication_.update_topic(topic);
}

}  // namespace highwater
