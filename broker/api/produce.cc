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

// The producer whose transactional batches may be appended, or why none may.
using Admitted = Outcome<ProducerIdentity>;

Outcome<> check_admitted(const kafka::BatchHeader& header, const Admitted& admitted) {
  TRY(admitted);
  if (*admitted == ProducerIdentity{header.producer_id, header.producer_epoch}) return {};
  if (!admitted->valid()) return refuse(ErrorCode::invalid_txn_state, "No transaction is named.");
  return refuse(ErrorCode::invalid_producer_id_mapping, "A request can be of one producer only.");
}

Outcome<kafka::Batch> accept(Services& services, const Call& call, Bytes records,
                             const TopicSettings& settings, size_t& free_expansion) {
  const Clock& clock = services.world.clock;
  free_expansion += ExpansionReserve::kFreePerByteSent * records.size();
  auto expansion = services.expansion_reserve.lend(free_expansion, clock.now());
  auto batch = kafka::accept_produced(std::move(records), call.version(), settings,
                                      clock.wall_time(), &expansion);
  services.expansion_reserve.settle(expansion, free_expansion, clock.now());
  return batch;
}

// To forget a producer instead would let its retry be stored twice.
Outcome<> check_room_for(ProducerId producer, const storage::Log& log, const Services& services) {
  const int limit = services.settings.limits.producers_per_partition;
  if (std::cmp_less(log.producer_count(), limit) || !producer.valid() || log.producer(producer)) {
    return {};
  }
  services.world.events.emit(EventKind::limit_reached, log.name(),
                             "refuses producer {}: max.producers.per.partition is {}", producer,
                             limit);
  return refuse(ErrorCode::policy_violation,
                "The partition has {} producers, which is max.producers.per.partition.", limit);
}

Outcome<Unacknowledged> append(Services& services, const Call& call, Acks acks, PartitionId id,
                               Bytes records, const Admitted& admitted, size_t& free_expansion,
                               ProduceResponse::Partition& result) {
  if (acks != Acks::all && acks != Acks::leader && acks != Acks::none) {
    return refuse(ErrorCode::invalid_required_acks);
  }
  const auto found = services.leader(id);
  TRY(found);
  Leader& leader = **found;
  if (is_internal_topic(leader.log().name().topic)) {
    return refuse(ErrorCode::invalid_topic_exception, "Only a coordinator writes to this topic.");
  }
  result.log_start_offset = leader.log().start();

  auto batch = accept(services, call, std::move(records), leader.log().settings(), free_expansion);
  TRY(batch);
  const kafka::BatchHeader header = batch->header;
  if (header.transactional) TRY(check_admitted(header, admitted));
  TRY(check_room_for(header.producer_id, leader.log(), services));

  const bool transaction_v2 = header.transactional &&
                              call.version() >= ProduceRequest::kFirstThatAddsPartitions &&
                              services.world.safeguards.epoch_per_transaction;
  const auto offsets = leader.append(std::move(*batch), acks == Acks::all, transaction_v2);
  TRY(offsets);
  if (const auto& on_written = services.world.events.on_written) {
    on_written({call.connection, call.header().correlation_id, id, leader.epoch(), offsets->base,
                offsets->end});
  }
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

void produce(Services& services, Call& call, ProduceRequest& request, const Admitted& admitted) {
  ProduceResponse response;
  std::vector<Unacknowledged> writes;
  std::vector<PartitionId> watched;
  size_t free_expansion = ExpansionReserve::kFreePerRequest;
  for (ProduceRequest::Topic& topic : request.topics) {
    auto& results = response.topics.emplace_back(ProduceResponse::Topic{topic.name}).partitions;
    for (ProduceRequest::Partition& partition : topic.partitions) {
      const PartitionId id = services.resolve(topic.name, partition.index);
      auto& result = results.emplace_back(ProduceResponse::Partition{partition.index});
      auto write = append(services, call, request.acks, id, std::move(partition.records), admitted,
                          free_expansion, result);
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

TransactionalWrite transactional_part(const Services& services, const Call& call,
                                      const ProduceRequest& request) {
  TransactionalWrite write{
      .transactional_id = *request.transactional_id,
      .adds_partitions = call.version() >= ProduceRequest::kFirstThatAddsPartitions};
  for (const ProduceRequest::Topic& topic : request.topics) {
    if (is_internal_topic(topic.name)) continue;
    for (const ProduceRequest::Partition& partition : topic.partitions) {
      const auto header = kafka::BatchHeader::parse(partition.records.view());
      if (!header || !header->transactional) continue;
      if (write.partitions.empty()) write.producer = {header->producer_id, header->producer_epoch};
      write.partitions.push_back(services.resolve(topic.name, partition.index));
    }
  }
  return write;
}

// Producers retry a write only on codes that they expect from a partition's leader.
Refusal as_produce_refusal(Refusal refusal, int16_t version) {
  if (refusal.code == ErrorCode::transaction_abortable &&
      version < ProduceRequest::kFirstWithAbortable) {
    refusal.code = ErrorCode::invalid_txn_state;
  } else if (refusal.code == ErrorCode::coordinator_not_available ||
             (refusal.code == ErrorCode::concurrent_transactions &&
              version < ProduceRequest::kFirstThatAddsPartitions)) {
    refusal.code = ErrorCode::not_enough_replicas;
  }
  return refusal;
}

}  // namespace

void handle(Services& services, Call& call, ProduceRequest request) {
  if (!request.transactional_id) return produce(services, call, request, ProducerIdentity());

  const TransactionalWrite write = transactional_part(services, call, request);
  const Duration timeout = std::clamp<Duration>(request.timeout, 100ms, 1min);
  call.admit(services.transactions, write, timeout,
             [&services, &call, producer = write.producer,
              request = std::move(request)](const Outcome<>& outcome) mutable {
               if (outcome) return produce(services, call, request, producer);
               produce(services, call, request,
                       std::unexpected(as_produce_refusal(outcome.error(), call.version())));
             });
}

}  // namespace highwater
