#pragma once

// Kafka's error codes, which are also this broker's vocabulary for refusing things.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace highwater {

// clang-format off
#define HIGHWATER_ERROR_CODES(X) \
  X(unknown_server_error, -1) X(none, 0) X(offset_out_of_range, 1) X(corrupt_message, 2) \
  X(unknown_topic_or_partition, 3) X(leader_not_available, 5) X(not_leader_or_follower, 6) \
  X(request_timed_out, 7) X(message_too_large, 10) X(coordinator_load_in_progress, 14) \
  X(coordinator_not_available, 15) X(invalid_topic_exception, 17) X(record_list_too_large, 18) \
  X(not_enough_replicas, 19) X(not_enough_replicas_after_append, 20) X(invalid_required_acks, 21) \
  X(invalid_timestamp, 32) X(unsupported_version, 35) X(topic_already_exists, 36) \
  X(invalid_partitions, 37) X(invalid_replication_factor, 38) X(invalid_replica_assignment, 39) \
  X(invalid_config, 40) X(not_controller, 41) X(invalid_request, 42) X(policy_violation, 44) \
  X(out_of_order_sequence_number, 45) X(invalid_producer_epoch, 47) X(invalid_txn_state, 48) \
  X(kafka_storage_error, 56) X(fetch_session_id_not_found, 70) X(topic_deletion_disabled, 73) \
  X(fenced_leader_epoch, 74) X(unknown_leader_epoch, 75) X(unsupported_compression_type, 76) \
  X(stale_broker_epoch, 77) X(offset_not_available, 78) X(invalid_record, 87) \
  X(invalid_update_version, 95) X(unknown_topic_id, 100) X(duplicate_broker_registration, 101) \
  X(inconsistent_cluster_id, 104) X(ineligible_replica, 107) X(mismatched_endpoint_type, 114)
// clang-format on

enum class ErrorCode : int16_t {
#define HIGHWATER_ENUMERATOR(name, number) name = (number),
  HIGHWATER_ERROR_CODES(HIGHWATER_ENUMERATOR)
#undef HIGHWATER_ENUMERATOR
};

std::string name_of(ErrorCode code);  // As Kafka spells it: NOT_ENOUGH_REPLICAS.

struct Refusal {
  ErrorCode code;
  std::string message;
};

template <class T = void>
using Outcome = Result<T, Refusal>;

inline std::unexpected<Refusal> refuse(ErrorCode code) { return std::unexpected(Refusal{code}); }

template <class... Args>
std::unexpected<Refusal> refuse(ErrorCode code, fmt::format_string<Args...> format,
                                Args&&... args) {
  return std::unexpected(Refusal{code, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace highwater
