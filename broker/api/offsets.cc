#include "broker/api/handlers.h"

namespace highwater {
namespace {

using kafka::DeleteRecordsRequest;
using kafka::ListOffsetsRequest;
using kafka::OffsetForLeaderEpochRequest;

// A response with the request's topics and partitions, each answered by the function.
template <class Request>
typename Request::Response answer_each(const Services& services, const Request& request,
                                       auto answer) {
  typename Request::Response response;
  for (const auto& topic : request.topics) {
    auto& results = response.topics.emplace_back();
    results.name = topic.name;
    for (const auto& partition : topic.partitions) {
      auto& result = results.partitions.emplace_back();
      result.index = partition.index;
      report(result, answer(services.resolve(topic.name, partition.index), partition, result));
    }
  }
  return response;
}

Outcome<std::optional<storage::TimedOffset>> find_offset(const Leader& leader, WallTime time,
                                                         kafka::IsolationLevel isolation) {
  storage::Log& log = leader.log();
  const Offset limit = isolation == kafka::IsolationLevel::read_committed ? log.last_stable_offset()
                                                                          : log.high_watermark();
  if (time == ListOffsetsRequest::kEarliest) {
    const LeaderEpoch epoch = log.start() < log.end() ? log.epoch_at(log.start()) : leader.epoch();
    return storage::TimedOffset{log.start(), kafka::kNoTimestamp, epoch};
  }
  const auto latest = leader.latest_offset();
  if (time == ListOffsetsRequest::kLatest) {
    TRY(latest);
    return storage::TimedOffset{limit, kafka::kNoTimestamp, leader.epoch()};
  }
  const bool newest = time == ListOffsetsRequest::kMaxTimestamp;
  if (!newest && time < WallTime()) return refuse(ErrorCode::unsupported_version);
  const auto found = newest ? log.find_max_timestamp(limit) : log.find_time(time, limit);
  if (!found) return refuse(ErrorCode::kafka_storage_error);
  // These answers could change once the high watermark is back where the last leader had it.
  if (newest || !*found) TRY(latest);
  return *found;
}

}  // namespace

void handle(Services& services, Call& call, ListOffsetsRequest request) {
  const auto answer = [&](PartitionId id, const auto& partition, auto& result) -> Outcome<> {
    const auto leader = services.leader(id, partition.current_leader_epoch);
    TRY(leader);
    const auto found = find_offset(**leader, partition.timestamp, request.isolation_level);
    if (!found && found.error().code == ErrorCode::offset_not_available && call.version() < 5) {
      return refuse(ErrorCode::leader_not_available);
    }
    TRY(found);
    if (const std::optional<storage::TimedOffset>& place = *found) {
      result.offset = place->offset;
      result.timestamp = place->timestamp;
      result.leader_epoch = place->epoch;
    }
    return {};
  };
  call.reply<ListOffsetsRequest>(answer_each(services, request, answer));
}

void handle(Services& services, Call& call, OffsetForLeaderEpochRequest request) {
  const auto answer = [&](PartitionId id, const auto& partition, auto& result) -> Outcome<> {
    const auto leader = services.leader(id, partition.current_leader_epoch);
    TRY(leader);
    if (!partition.leader_epoch.valid() || partition.leader_epoch > (*leader)->epoch()) return {};
    const EpochEnd found = (*leader)->log().end_of_epoch(partition.leader_epoch);
    result.leader_epoch = found.epoch.valid() ? found.epoch : partition.leader_epoch;
    result.end_offset = found.end;
    return {};
  };
  call.reply<OffsetForLeaderEpochRequest>(answer_each(services, request, answer));
}

// The answer waits for the ISR, or a new leader could bring the records back.
void handle(Services& services, Call& call, DeleteRecordsRequest request) {
  struct Deletion {
    LeaderEpoch epoch;
    Offset before;
  };
  std::vector<Outcome<Deletion>> deletions;
  std::vector<PartitionId> watched;
  const auto begin = [&](PartitionId id, Offset offset) -> Outcome<Deletion> {
    const auto leader = services.leader(id);
    TRY(leader);
    if (is_internal_topic((*leader)->log().name().topic)) {
      return refuse(ErrorCode::invalid_topic_exception);
    }
    const CleanupPolicy policy = (*leader)->log().settings().cleanup;
    if (policy.compacts && !policy.deletes) return refuse(ErrorCode::policy_violation);
    const Offset committed = (*leader)->log().high_watermark();
    if (offset == kNoOffset) offset = committed;
    if (!offset.valid() || offset > committed) return refuse(ErrorCode::offset_out_of_range);
    (*leader)->delete_before(offset);
    return Deletion{(*leader)->epoch(), offset};
  };
  for (const auto& topic : request.topics) {
    for (const auto& partition : topic.partitions) {
      watched.push_back(services.resolve(topic.name, partition.index));
      deletions.push_back(begin(watched.back(), partition.offset));
    }
  }

  call.attempt(services.waits, watched, request.timeout,
               [&services, &call, request, deletions, watched](bool last) {
                 size_t next = 0;
                 bool waiting = false;
                 const auto answer = [&](PartitionId, const auto&, auto& result) -> Outcome<> {
                   const size_t slot = next++;
                   TRY(deletions[slot]);
                   const auto leader = services.same_leader(watched[slot], deletions[slot]->epoch);
                   TRY(leader);
                   result.low_watermark = (*leader)->lowest_log_start();
                   if (result.low_watermark >= deletions[slot]->before) return {};
                   waiting = true;
                   return refuse(ErrorCode::request_timed_out);
                 };
                 const auto response = answer_each(services, request, answer);
                 if (last || !waiting) call.reply<DeleteRecordsRequest>(response);
               });
}

}  // namespace highwater
