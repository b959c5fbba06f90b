#include "client/core/failure.h"

namespace highwater::client {
namespace {

bool may_pass(ErrorCode code) {
  using enum ErrorCode;
  switch (code) {
    case corrupt_message:
    case unknown_topic_or_partition:
    case unknown_topic_id:
    case leader_not_available:
    case not_leader_or_follower:
    case replica_not_available:
    case request_timed_out:
    case network_exception:
    case coordinator_load_in_progress:
    case coordinator_not_available:
    case not_coordinator:
    case not_enough_replicas:
    case not_enough_replicas_after_append:
    case not_controller:
    case concurrent_transactions:
    case kafka_storage_error:
    case fetch_session_id_not_found:
    case invalid_fetch_session_epoch:
    case fenced_leader_epoch:
    case unknown_leader_epoch:
    case offset_not_available:
    case unstable_offset_commit:
      return true;
    default:
      return false;
  }
}

}  // namespace

Failure refusal(ErrorCode code, std::string_view subject, std::string_view detail) {
  return {.code = code,
          .message = detail.empty() ? fmt::format("{}: {}", subject, name_of(code))
                                    : fmt::format("{}: {} ({})", subject, name_of(code), detail),
          .remedy = may_pass(code) ? Remedy::retry : Remedy::none,
          .maybe_written = code == ErrorCode::request_timed_out};
}

}  // namespace highwater::client
