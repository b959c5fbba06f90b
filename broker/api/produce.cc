#include "broker/api/handlers.h"
#include "broker/api/validation.h"

namespace highwater {
namespace {

using kafka::Acks;
using kafka::ProduceRequest;
using kafka::ProduceResponse;

// A batch that is in the leader's log, but may not be acknowledged yet.
struct Unacknowledged {
  PartitionId id;
  LeaderEpoch epoch;
  storage::OffsetRange offsets;
  bool lacks_append_time = false;  // It is a retry, and only the first copy has that time.
  size_t topic_slot = 0;           // Its place in the response.
  size_t partition_slot = 0;

  ProduceResponse::Partition& result_in(ProduceResponse& response) const {
    return response.topics[topic_slot].partitions[partition_slot];
  }
};

// The producer whose transactional batches may be appended, or why none may.
using VerifiedProducer = ApiResult<ProducerIdentity>;

ApiResult<> check_verified(const kafka::BatchHeader& header, const VerifiedProducer& verified) {
  TRY(verified);
  if (*verified == ProducerIdentity{header.producer_id, header.producer_epoch}) return {};
  if (!verified->valid()) {
    return refuse(ErrorCode::transactional_id_authorization_failed, "No transaction is named.");
  }
  return refuse(ErrorCode::invalid_producer_id_mapping, "A request can be of one producer only.");
}

// A request whose batches have been checked.
struct CheckedRequest {
  ProduceRequest request;
  std::vector<PartitionId> ids;  // Of each partition, in the request's order.
  std::vector<ProducedBatch> batches;
};

// Batches are validated against the topic's settings as of the request's arrival. Leadership is
// checked now, and again at the append.
ApiResult<TopicSettings> settings_for(const Services& services, Acks acks, PartitionId id) {
  if (acks != Acks::all && acks != Acks::leader && acks != Acks::none) {
    return refuse(ErrorCode::invalid_required_acks);
  }
  const auto leader = services.leader(id);
  TRY(leader);
  if (is_internal_topic((*leader)->log().name().topic)) {
    return refuse(ErrorCode::invalid_topic_exception, "Only a coordinator writes to this topic.");
  }
  return (*leader)->log().settings();
}

// A new producer is refused. Evicting an old one instead would let its retry be stored twice.
ApiResult<> check_room_for(ProducerId producer, const storage::Log& log, const Services& services) {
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

ApiResult<Unacknowledged> append(Services& services, const Call& call, Acks acks, PartitionId id,
                                 kafka::BatchResult<kafka::Batch> batch,
                                 const VerifiedProducer& verified,
                                 ProduceResponse::Partition& result) {
  const auto found = services.leader(id);
  if (found) result.log_start_offset = (*found)->log().log_start_offset();
  if (!batch) result.record_errors = std::move(batch.error().record_errors);
  TRY(batch);
  TRY(found);
  Leader& leader = **found;
  const kafka::BatchHeader header = batch->header;
  if (header.transactional) TRY(check_verified(header, verified));
  TRY(check_room_for(header.producer_id, leader.log(), services));

  // Under transaction version 2 every transaction has a new epoch, and so must start at sequence 0
  // (KIP-890).
  bool transaction_v2 =
      header.transactional && call.version() >= ProduceRequest::kFirstThatAddsPartitions;
  if (services.world.safeguards.sabotaged(Rule::epoch_per_transaction)) transaction_v2 = false;
  const Offset log_end = leader.log().log_end_offset();
  const auto offsets =
      services.replicas->append_records(leader, std::move(*batch), acks, transaction_v2);
  TRY(offsets);
  if (const auto& on_written = services.world.events.on_written) {
    on_written({call.connection, call.header().correlation_id, id, leader.epoch(), offsets->base,
                offsets->end});
  }
  result.base_offset = offsets->base;
  // Kafka tells a retry the time of its batch, whoever set that time.
  const bool is_retry = offsets->base < log_end;
  if (header.log_append_time || is_retry) result.log_append_time = header.max_timestamp;
  return Unacknowledged{id, leader.epoch(), *offsets, is_retry && header.log_append_time};
}

void refuse_write(const Services& services, const Call& call, PartitionId id,
                  const ApiError& refusal, ProduceResponse& response,
                  ProduceResponse::Partition& result) {
  report(result, refusal);
  result.base_offset = kNoOffset;
  result.current_leader = services.redirect(id, refusal.code, call, response.node_endpoints);
}

ApiResult<bool> acknowledged(const Services& services, const Unacknowledged& write, Acks acks,
                             Timeout timeout) {
  const auto leader = services.same_leader(write.id, write.epoch);
  TRY(leader);
  auto done = (*leader)->acknowledges(write.offsets.end, acks);
  if (done && !*done && timeout == Timeout::expired) return refuse(ErrorCode::request_timed_out);
  return done;
}

// The time is read from the stored batch, so it is the same after a failover or a restart.
void reply_with_append_times(const Services& services, Call& call, ProduceResponse response,
                             std::vector<Unacknowledged> retries) {
  for (; !retries.empty(); retries.pop_back()) {
    const auto leader = services.same_leader(retries.back().id, retries.back().epoch);
    retries.back().result_in(response).log_append_time = kafka::kNoTimestamp;
    if (!leader) continue;
    const auto [base, end] = retries.back().offsets;
    auto on_read = [&services, &call, response = std::move(response),
                    retries = std::move(retries)](const Result<storage::Records>& stored) mutable {
      // The write has succeeded even if retention has deleted it since, and then has no time.
      const auto header = kafka::BatchHeader::parse(stored ? stored->bytes.view() : "");
      if (header) retries.back().result_in(response).log_append_time = header->max_timestamp;
      retries.pop_back();
      reply_with_append_times(services, call, std::move(response), std::move(retries));
    };
    return (*leader)->log().read({base, end}, call.lifetime.guard(std::move(on_read)));
  }
  call.reply<ProduceRequest>(response);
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

void produce(Services& services, Call& call, CheckedRequest checked,
             const VerifiedProducer& verified) {
  call.enter(Call::Stage::taken_effect);
  const ProduceRequest& request = checked.request;
  ProduceResponse response;
  std::vector<Unacknowledged> writes;
  std::vector<PartitionId> watched;
  size_t next = 0;
  for (const ProduceRequest::Topic& topic : request.topics) {
    auto& results = response.topics.emplace_back(ProduceResponse::Topic{topic.name}).partitions;
    for (const ProduceRequest::Partition& partition : topic.partitions) {
      const size_t slot = next++;
      const PartitionId id = checked.ids[slot];
      auto& result = results.emplace_back(ProduceResponse::Partition{partition.index});
      auto write = append(services, call, request.acks, id,
                          std::move(*checked.batches[slot].checked), verified, result);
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

  auto try_complete = [&services, &call, acks = request.acks, response = std::move(response),
                       writes = std::move(writes),
                       retries = std::vector<Unacknowledged>()](Timeout timeout) mutable {
    std::erase_if(writes, [&](const Unacknowledged& write) {
      const auto done = acknowledged(services, write, acks, timeout);
      if (done && *done && write.lacks_append_time) retries.push_back(write);
      if (done) return *done;
      refuse_write(services, call, write.id, done.error(), response, write.result_in(response));
      return true;
    });
    if (!writes.empty()) return false;
    reply_with_append_times(services, call, std::move(response), std::move(retries));
    return true;
  };
  call.delayed.try_now(std::move(watched), request.timeout, std::move(try_complete));
}

TransactionalWrite transactional_part(const Call& call, const CheckedRequest& checked) {
  TransactionalWrite write{
      .transactional_id = *checked.request.transactional_id,
      .adds_partitions = call.version() >= ProduceRequest::kFirstThatAddsPartitions};
  for (size_t slot = 0; slot < checked.ids.size(); ++slot) {
    const auto& batch = *checked.batches[slot].checked;
    if (!batch || !batch->header.transactional) continue;
    if (write.partitions.empty()) {
      write.producer = {batch->header.producer_id, batch->header.producer_epoch};
    }
    write.partitions.push_back(checked.ids[slot]);
  }
  return write;
}

// Producers retry a write only on codes that they expect from a partition's leader.
ApiError as_produce_error(ApiError refusal, int16_t version) {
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

Duration bounded_timeout(const ProduceRequest& request) {
  return std::clamp<Duration>(request.timeout, 100ms, 1min);
}

void verify_transaction(Services& services, Call& call, CheckedRequest checked) {
  if (!checked.request.transactional_id) {
    return produce(services, call, std::move(checked), ProducerIdentity());
  }
  const TransactionalWrite write = transactional_part(call, checked);
  const Duration timeout = bounded_timeout(checked.request);
  call.verify(services.transactions, write, timeout,
              [&services, &call, producer = write.producer,
               checked = std::move(checked)](const ApiResult<>& result) mutable {
                if (result) return produce(services, call, std::move(checked), producer);
                produce(services, call, std::move(checked),
                        std::unexpected(as_produce_error(result.error(), call.version())));
              });
}

bool may_append(const Services& services, const CheckedRequest& checked, size_t slot) {
  const auto& batch = *checked.batches[slot].checked;
  const auto leader = services.leader(checked.ids[slot]);
  if (!batch || !leader) return true;
  storage::Log& log = (*leader)->log();
  const bool has_room = checked.request.acks != Acks::all || log.refuses_writes() ||
                        services.replicas->hosted(**leader).window.has_room(services.settings);
  return has_room && log.prepare_for(batch->header, (*leader)->epoch());
}

// This is what slows a producer down to the pace of the followers, or of the disk: while its write
// waits here, nothing more is read from its connection.
void await_room(Services& services, Call& call, CheckedRequest checked) {
  std::vector<size_t> waiting;
  std::vector<PartitionId> watched;
  for (size_t slot = 0; slot < checked.ids.size(); ++slot) {
    if (may_append(services, checked, slot)) continue;
    waiting.push_back(slot);
    watched.push_back(checked.ids[slot]);
  }
  if (waiting.empty()) return verify_transaction(services, call, std::move(checked));

  // A request's timeout is about followers, so it binds only acks=all.
  const Duration limit =
      checked.request.acks == Acks::all ? bounded_timeout(checked.request) : 1min;
  auto try_complete = [&services, &call, waiting = std::move(waiting),
                       checked = std::move(checked)](Timeout timeout) mutable {
    // A partition that has had room once is not checked again, because busy partitions might never
    // all have room at the same moment.
    std::erase_if(waiting, [&](size_t slot) { return may_append(services, checked, slot); });
    if (!waiting.empty() && timeout == Timeout::pending) return false;
    for (const size_t slot : waiting) {
      checked.batches[slot].checked = refuse(ErrorCode::request_timed_out);
    }
    verify_transaction(services, call, std::move(checked));
    return true;
  };
  call.enter(Call::Stage::waiting);
  call.delayed.try_on_change(std::move(watched), limit, std::move(try_complete));
}

}  // namespace

void handle(Services& services, Call& call, ProduceRequest request) {
  Validation validation{.produce_version = call.version(), .now = services.world.clock.wall_time()};
  std::vector<PartitionId> ids;
  for (ProduceRequest::Topic& topic : request.topics) {
    for (ProduceRequest::Partition& partition : topic.partitions) {
      const PartitionId id = ids.emplace_back(services.resolve(topic.name, partition.index));
      ProducedBatch& batch = validation.batches.emplace_back(std::move(partition.records));
      if (const auto settings = settings_for(services, request.acks, id)) {
        batch.settings = *settings;
      } else {
        batch.checked.emplace(std::unexpected(settings.error()));
      }
    }
  }
  const Work work = validation.first_work();
  call.enter(work == Work::brief ? Call::Stage::validating : Call::Stage::validating_on_worker);
  auto validated = [&services, &call, checked = CheckedRequest{std::move(request), std::move(ids)}](
                       std::vector<ProducedBatch> batches) mutable {
    checked.batches = std::move(batches);
    call.proceed = [&services, &call, checked = std::move(checked)]() mutable {
      await_room(services, call, std::move(checked));
    };
    call.enter(Call::Stage::validated);
  };
  std::move(validation).run(services.world.disk, work, call.lifetime.watch(), std::move(validated));
}

}  // namespace highwater
