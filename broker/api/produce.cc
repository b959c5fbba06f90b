#include "broker/api/handlers.h"
#include "proto/kafka/validate.h"

namespace highwater {
namespace {

using kafka::Acks;
using kafka::ProduceRequest;
using kafka::ProduceResponse;

// A batch that is in the leader's log, but may not be acknowledged yet.
struct Unacknowledged {
  PartitionId id;
  LeaderEpoch epoch;
  Offset end;
  size_t topic_slot = 0;  // Its place in the response.
  size_t partition_slot = 0;
};

Outcome<Unacknowledged> append(Services& services, const Call& call, Acks acks, PartitionId id,
                               Bytes records, ProduceResponse::Partition& result) {
  if (acks != Acks::all && acks != Acks::leader && acks != Acks::none) {
    return refuse(ErrorCode::invalid_required_acks);
  }
  const auto found = services.leader(id);
  TRY(found);
  Leader& leader = **found;
  result.log_start_offset = leader.log().start();

  auto batch = kafka::accept_produced(std::move(records), call.version(), leader.log().settings(),
                                      services.world.clock.wall_time());
  TRY(batch);
  const kafka::BatchHeader header = batch->header;
  if (header.transactional) return refuse(ErrorCode::invalid_txn_state, "No transaction is open.");

  const auto offsets = leader.append(std::move(*batch), acks == Acks::all);
  TRY(offsets);
  result.base_offset = offsets->base;
  if (header.log_append_time) result.log_append_time = header.max_timestamp;
  return Unacknowledged{id, leader.epoch(), offsets->end};
}

void refuse_write(const Services& services, const Call& call, PartitionId id,
                  const Refusal& refusal, ProduceResponse& response,
                  ProduceResponse::Partition& result) {
  report(result, refusal);
  result.base_offset = kNoOffset;
  result.current_leader = services.redirect(id, refusal.code, call, response.node_endpoints);
}

Outcome<bool> acknowledged(const Services& services, const Unacknowledged& write, Acks acks,
                           bool last) {
  const auto leader = services.same_leader(write.id, write.epoch);
  TRY(leader);
  auto done = (*leader)->acknowledges(write.end, acks == Acks::all);
  if (done && !*done && last) return refuse(ErrorCode::request_timed_out);
  return done;
}

// With no reply to carry an error, closing the connection is what sends the client for metadata.
void finish_unacknowledged(Call& call, const ProduceResponse& response) {
  for (const auto& topic : response.topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.error == ErrorCode::none) continue;
      return call.close_connection(
          fmt::format("a write with acks=0 failed with {}", name_of(partition.error)));
    }
  }
  call.finish();
}

}  // namespace

void handle(Services& services, Call& call, ProduceRequest request) {
  ProduceResponse response;
  std::vector<Unacknowledged> writes;
  std::vector<PartitionId> watched;
  for (ProduceRequest::Topic& topic : request.topics) {
    auto& results = response.topics.emplace_back(ProduceResponse::Topic{topic.name}).partitions;
    for (ProduceRequest::Partition& partition : topic.partitions) {
      const PartitionId id = services.resolve(topic.name, partition.index);
      auto& result = results.emplace_back(ProduceResponse::Partition{partition.index});
      auto write = append(services, call, request.acks, id, std::move(partition.records), result);
      if (!write) {
        refuse_write(services, call, id, write.error(), response, result);
        continue;
      }
      write->topic_slot = response.topics.size() - 1;
      write->partition_slot = results.size() - 1;
      writes.push_back(*write);
      watched.push_back(id);
    }
  }
  if (request.acks == Acks::none) return finish_unacknowledged(call, response);

  call.attempt(services.waits, std::move(watched), request.timeout,
               [&services, &call, acks = request.acks, response = std::move(response),
                writes = std::move(writes)](bool last) mutable {
                 std::erase_if(writes, [&](const Unacknowledged& write) {
                   const auto done = acknowledged(services, write, acks, last);
                   if (done) return *done;
                   refuse_write(services, call, write.id, done.error(), response,
                                response.topics[write.topic_slot].partitions[write.partition_slot]);
                   return true;
                 });
                 if (writes.empty()) call.reply<ProduceRequest>(response);
               });
}

void handle(Services& services, Call& call, kafka::InitProducerIdRequest request) {
  using kafka::InitProducerIdRequest;
  if (request.transactional_id) {
    return call.reply<InitProducerIdRequest>({.error = ErrorCode::coordinator_not_available});
  }
  services.producer_ids.take(call.lifetime.guard([&call](const Outcome<ProducerId>& id) {
    if (!id) return call.reply<InitProducerIdRequest>({.error = id.error().code});
    call.reply<InitProducerIdRequest>({.producer_id = *id, .producer_epoch = ProducerEpoch(0)});
  }));
}

}  // namespace highwater
