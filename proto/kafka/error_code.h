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
  X(request_timed_out, 7) X(message_too_large, 10) X(offset_metadata_too_large, 12) \
  X(coordinator_load_in_progress, 14) X(coordinator_not_available, 15) X(not_coordinator, 16) \
  X(invalid_topic_exception, 17) X(record_list_too_large, 18) X(not_enough_replicas, 19) \
  X(not_enough_replicas_after_append, 20) X(invalid_required_acks, 21) X(illegal_generation, 22) \
  X(inconsistent_group_protocol, 23) X(invalid_group_id, 24) X(unknown_member_id, 25) \
  X(invalid_session_timeout, 26) X(rebalance_in_progress, 27) X(invalid_commit_offset_size, 28) \
  X(invalid_timestamp, 32) X(unsupported_sasl_mechanism, 33) X(unsupported_version, 35) \
  X(topic_already_exists, 36) \
  X(illegal_sasl_state, 34) X(security_disabled, 54) X(sasl_authentication_failed, 58) \
  X(invalid_partitions, 37) X(invalid_replication_factor, 38) X(invalid_replica_assignment, 39) \
  X(invalid_config, 40) X(not_controller, 41) X(invalid_request, 42) X(policy_violation, 44) \
  X(out_of_order_sequence_number, 45) X(invalid_producer_epoch, 47) X(invalid_txn_state, 48) \
  X(invalid_producer_id_mapping, 49) X(invalid_transaction_timeout, 50) \
  X(concurrent_transactions, 51) X(transaction_coordinator_fenced, 52) \
  X(operation_not_attempted, 55) X(kafka_storage_error, 56) X(non_empty_group, 68) \
  X(group_id_not_found, 69) X(fetch_session_id_not_found, 70) X(topic_deletion_disabled, 73) \
  X(fenced_leader_epoch, 74) X(unknown_leader_epoch, 75) X(unsupported_compression_type, 76) \
  X(stale_broker_epoch, 77) X(offset_not_available, 78) X(member_id_required, 79) \
  X(group_max_size_reached, 81) X(fenced_instance_id, 82) X(group_subscribed_to_topic, 86) \
  X(invalid_record, 87) X(unstable_offset_commit, 88) X(producer_fenced, 90) \
  X(invalid_update_version, 95) X(unknown_topic_id, 100) X(duplicate_broker_registration, 101) \
  X(inconsistent_cluster_id, 104) X(transactional_id_not_found, 105) X(ineligible_replica, 107) \
  X(fenced_member_epoch, 110) X(unreleased_instance_id, 111) X(unsupported_assignor, 112) \
  X(stale_member_epoch, 113) X(invalid_regular_expression, 128) \
  X(mismatched_endpoint_type, 114) X(unsupported_endpoint_type, 115) X(transaction_abortable, 120) \
  X(network_exception, 13) X(duplicate_sequence_number, 46) \
  X(unknown_producer_id, 59) X(invalid_fetch_session_epoch, 71) \
  X(replica_not_available, 9) X(log_dir_not_found, 57) X(preferred_leader_not_available, 80) \
  X(eligible_leaders_not_available, 83) X(election_not_needed, 84) \
  X(no_reassignment_in_progress, 85) \
  X(transactional_id_authorization_failed, 53) X(delegation_token_auth_disabled, 61) \
  X(delegation_token_request_not_allowed, 64) X(resource_not_found, 91) X(duplicate_resource, 92) \
  /* Only a fault gives these. */ \
  X(broker_not_available, 8) X(topic_authorization_failed, 29) X(group_authorization_failed, 30) \
  X(cluster_authorization_failed, 31) X(unsupported_for_message_format, 43) \
  X(throttling_quota_exceeded, 89)
// clang-format on

enum class ErrorCode : int16_t {
#define HIGHWATER_ENUMERATOR(name, number) name = (number),
  HIGHWATER_ERROR_CODES(HIGHWATER_ENUMERATOR)
#undef HIGHWATER_ENUMERATOR
};

std::string name_of(ErrorCode code);  // As Kafka spells it: NOT_ENOUGH_REPLICAS.

struct ApiError {
  ErrorCode code;
  std::string message;
};

template <class T = void>
using ApiResult = Result<T, ApiError>;

inline std::unexpected<ApiError> refuse(ErrorCode code) { return std::unexpected(ApiError{code}); }

template <class... Args>
std::unexpected<ApiError> refuse(ErrorCode code, fmt::format_string<Args...> format,
                                 Args&&... args) {
  return std::unexpected(ApiError{code, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace highwater
