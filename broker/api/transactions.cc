#include "base/lookup.h"
#include "broker/api/handlers.h"

namespace highwater {
namespace {

using kafka::AddOffsetsToTxnRequest;
using kafka::AddPartitionsToTxnRequest;
using kafka::DescribeTransactionsRequest;
using kafka::EndTxnRequest;
using kafka::InitProducerIdRequest;
using kafka::ListTransactionsRequest;

// Asks the coordinator, and gives `respond` an error that this version knows and the id's owner.
template <class Request>
void ask_transaction_coordinator(Services& services, Call& call, const std::string& id,
                                 TransactionCoordinator::Rule rule, auto respond) {
  services.transactions.decide(
      id, std::move(rule),
      call.lifetime.guard([&call, respond](const Outcome<ProducerIdentity>& outcome) {
        ErrorCode error = outcome ? ErrorCode::none : outcome.error().code;
        if (error == ErrorCode::producer_fenced && call.version() < Request::kFirstWithFenced) {
          error = ErrorCode::invalid_producer_epoch;
        }
        call.reply<Request>(respond(error, outcome.value_or(ProducerIdentity())));
      }));
}

TransactionCoordinator::Rule adding(const auto& request, std::vector<PartitionName> partitions) {
  return [producer = ProducerIdentity{request.producer_id, request.producer_epoch},
          partitions = std::move(partitions)](const Situation& situation) {
    return add_partitions(situation, producer, partitions);
  };
}

kafka::AddPartitionsToTxnResponse each_added(const std::vector<kafka::PartitionsOfTopic>& topics,
                                             auto error_of) {
  kafka::AddPartitionsToTxnResponse response;
  for (const auto& [name, indexes] : topics) {
    auto& results =
        response.topics.emplace_back(kafka::AddPartitionsToTxnResponse::Topic{name}).partitions;
    for (const PartitionIndex index : indexes) results.push_back({index, error_of(name, index)});
  }
  return response;
}

// A response that is sent once all that it was built from is committed.
template <class Request>
struct HeldResponse {
  explicit HeldResponse(Call& call)
      : send(call.lifetime.guard([this, &call] { call.reply<Request>(response); })) {}

  // Its copies of `self` keep the response, and the last one to be told sends it.
  static void await(const std::shared_ptr<HeldResponse>& self, Journal& journal, auto on_error) {
    ++self->awaited;
    journal.when_committed([self, on_error](const Outcome<>& committed) {
      if (!committed) on_error(self->response, committed.error().code);
      self->release();
    });
  }
  void release() {
    if (--awaited == 0) send();
  }

  typename Request::Response response;
  size_t awaited = 1;  // The handler counts as one.
  Task send;
};

bool passes_filters(const ListTransactionsRequest& request, const Transaction& transaction,
                    WallTime now) {
  const auto lets_through = [](const auto& filter, const auto& value) {
    return filter.empty() || std::ranges::find(filter, value) != filter.end();
  };
  return lets_through(request.states, name_of(transaction.phase)) &&
         lets_through(request.producer_ids, transaction.producer.id) &&
         (request.longer_than_ms < 0 || now - transaction.started > Millis(request.longer_than_ms));
}

}  // namespace

void handle(Services& services, Call& call, InitProducerIdRequest request) {
  const auto respond = [](ErrorCode error, ProducerIdentity owner) {
    return kafka::InitProducerIdResponse{0ms, error, owner.id, owner.epoch};
  };
  const ProducerIdentity held{request.producer_id, request.producer_epoch};
  const Millis timeout = request.transaction_timeout;
  if (held.id.valid() != held.epoch.valid()) {
    return call.reply<InitProducerIdRequest>({.error = ErrorCode::invalid_request});
  }
  if (!request.transactional_id) {
    return services.producer_ids.take(call.lifetime.guard([&call](const Outcome<ProducerId>& id) {
      if (!id) return call.reply<InitProducerIdRequest>({.error = id.error().code});
      call.reply<InitProducerIdRequest>({.producer_id = *id, .producer_epoch = ProducerEpoch(0)});
    }));
  }
  if (timeout <= 0ms || timeout > services.settings.transaction_max_timeout) {
    return call.reply<InitProducerIdRequest>({.error = ErrorCode::invalid_transaction_timeout});
  }
  ask_transaction_coordinator<InitProducerIdRequest>(
      services, call, *request.transactional_id,
      [=](const Situation& situation) { return init_producer(situation, held, timeout); }, respond);
}

// All are added or none is.
void handle(Services& services, Call& call, AddPartitionsToTxnRequest request) {
  const auto exists = [&](const std::string& topic, PartitionIndex index) {
    return services.image().partition(services.resolve(topic, index)) != nullptr;
  };
  std::vector<PartitionName> partitions;
  for (const auto& [topic, indexes] : request.topics) {
    for (const PartitionIndex index : indexes) {
      partitions.push_back({topic, index});
      if (exists(topic, index)) continue;
      return call.reply<AddPartitionsToTxnRequest>(
          each_added(request.topics, [&](const auto&... partition) {
            return exists(partition...) ? ErrorCode::operation_not_attempted
                                        : ErrorCode::unknown_topic_or_partition;
          }));
    }
  }
  ask_transaction_coordinator<AddPartitionsToTxnRequest>(
      services, call, request.transactional_id, adding(request, std::move(partitions)),
      [topics = request.topics](ErrorCode error, ProducerIdentity /*owner*/) {
        return each_added(topics, [error](const auto&... /*partition*/) { return error; });
      });
}

// A client may name its group before it has looked for that coordinator, and so created the topic.
void handle(Services& services, Call& call, AddOffsetsToTxnRequest request) {
  std::vector<Outcome<pb::ControllerRequest>> creations;
  if (!services.image().topic(std::string(kOffsetsTopic))) {
    creations.emplace_back(internal_topic_creation(services.settings, kOffsetsTopic));
  }
  services.forward(call, std::move(creations), 1s, [&services, &call, request](const auto&) {
    const Image& image = services.image();
    const PartitionId id = coordinating_partition(image, kOffsetsTopic, request.group_id);
    if (!id.topic.valid()) {
      return call.reply<AddOffsetsToTxnRequest>({.error = ErrorCode::coordinator_not_available});
    }
    ask_transaction_coordinator<AddOffsetsToTxnRequest>(
        services, call, request.transactional_id, adding(request, {image.name_of(id)}),
        [](ErrorCode error, ProducerIdentity /*owner*/) {
          return kafka::AddOffsetsToTxnResponse{.error = error};
        });
  });
}

// It is answered once the decision is committed. The markers follow.
void handle(Services& services, Call& call, EndTxnRequest request) {
  const ProducerIdentity producer{request.producer_id, request.producer_epoch};
  const bool version_2 = call.version() >= EndTxnRequest::kFirstThatRaisesEpoch;
  ask_transaction_coordinator<EndTxnRequest>(
      services, call, request.transactional_id,
      [=, commit = request.commit](const Situation& situation) {
        return end_transaction(situation, producer, commit, version_2);
      },
      [](ErrorCode error, ProducerIdentity owner) {
        return kafka::EndTxnResponse{0ms, error, owner.id, owner.epoch};
      });
}

void handle(Services& services, Call& call, DescribeTransactionsRequest request) {
  using Held = HeldResponse<DescribeTransactionsRequest>;
  const auto held = std::make_shared<Held>(call);
  std::set<std::string_view> seen;  // Naming an id many times must not multiply the answer.
  for (const std::string& id : request.transactional_ids) {
    if (!seen.insert(id).second) continue;
    const size_t slot = held->response.transactions.size();
    auto& result = held->response.transactions.emplace_back();
    result.transactional_id = id;
    const auto coordinator = services.transactions.coordinators().find(id);
    if (id.empty() || !coordinator) {
      result.error = id.empty() ? ErrorCode::invalid_request : coordinator.error().code;
      continue;
    }
    if (const Transaction* transaction = (*coordinator)->find(id)) {
      result.state = name_of(transaction->phase);
      result.timeout = transaction->timeout;
      result.started = transaction->started;
      result.producer_id = transaction->producer.id;
      result.producer_epoch = transaction->producer.epoch;
      result.topics = transaction->topics();
    } else {
      result.error = ErrorCode::transactional_id_not_found;
    }
    Held::await(held, (*coordinator)->journal(), [slot, id](auto& response, ErrorCode error) {
      response.transactions[slot] = {.error = error, .transactional_id = id};
    });
  }
  held->release();
}

void handle(Services& services, Call& call, ListTransactionsRequest request) {
  using Held = HeldResponse<ListTransactionsRequest>;
  const auto held = std::make_shared<Held>(call);
  for (const std::string& state : request.states) {
    // Kafka knows two more states, but never stores them.
    const bool known = std::ranges::count(kTransactionPhaseNames, state) > 0 || state == "Dead" ||
                       state == "PrepareEpochFence";
    if (!known) held->response.unknown_states.push_back(state);
  }
  // A partial list would pass for the whole. This is the code on which clients ask again.
  const auto retry = [](auto& response, ErrorCode /*error*/) {
    response = {.error = ErrorCode::coordinator_load_in_progress};
  };
  const WallTime now = services.world.clock.wall_time();
  for (const auto& coordinator : services.transactions.coordinators().all()) {
    if (!coordinator) {
      retry(held->response, coordinator.error().code);
      break;
    }
    (*coordinator)->for_each([&](const std::string& id, const Transaction& transaction) {
      if (!passes_filters(request, transaction, now)) return;
      held->response.transactions.push_back(
          {id, transaction.producer.id, std::string(name_of(transaction.phase))});
    });
    Held::await(held, (*coordinator)->journal(), retry);
  }
  held->release();
}

void handle(Services& services, Call& call, kafka::DescribeProducersRequest request) {
  kafka::DescribeProducersResponse response;
  std::set<PartitionName> seen;
  for (const auto& [topic, indexes] : request.topics) {
    auto& results =
        response.topics.emplace_back(kafka::DescribeProducersResponse::Topic{topic}).partitions;
    for (const PartitionIndex index : indexes) {
      if (!seen.insert({topic, index}).second) continue;
      auto& result = results.emplace_back(kafka::DescribeProducersResponse::Partition{index});
      // Any replica answers, so that an operator can compare them.
      const PartitionId id = services.resolve(topic, index);
      const auto* log = lookup(services.directory.logs(), id);
      if (!log) {
        result.error = services.image().partition(id) ? ErrorCode::not_leader_or_follower
                                                      : ErrorCode::unknown_topic_or_partition;
        continue;
      }
      for (const storage::ProducerView& producer : (*log)->producers()) {
        result.producers.push_back({producer.id, producer.epoch.value, producer.last_sequence,
                                    producer.last_timestamp, producer.coordinator_epoch,
                                    producer.open_since});
      }
    }
  }
  call.reply<kafka::DescribeProducersRequest>(response);
}

}  // namespace highwater
