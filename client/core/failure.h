#pragma once

// Why a client's operation failed, whether it may have taken effect anyway, and what can be done.

#include <string>
#include <string_view>

#include "base/task.h"
#include "proto/kafka/error_code.h"

namespace highwater::client {

enum class Remedy {
  none,               // The same call would fail again: a record that is too large, a bad setting.
  retry,              // The cluster may recover.
  abort_transaction,  // Abort, and then the producer can begin another.
  close,              // This client is finished, as when another has taken its transactional id.
};

struct Failure {
  ErrorCode code = ErrorCode::unknown_server_error;
  std::string message;  // One line that names the cause.
  Remedy remedy = Remedy::none;

  // False is a promise that the record is not in the log, or the change not made, and never will
  // be. True means that nobody can tell, so trying again may repeat it.
  bool maybe_written = false;

  bool retriable() const { return remedy == Remedy::retry; }
};

template <class T = void>
using Answer = Result<T, Failure>;

// Called once, and never inside the call that it was given to. It is dropped if the client is
// destroyed first, and must not destroy the client itself.
template <class T = void>
using Reply = Callback<Answer<T>>;

// A broker's refusal, which reads "SUBJECT: NAME_OF_CODE (detail)". Its remedy is `retry` for the
// codes that Kafka calls retriable, and otherwise `none`.
Failure refusal(ErrorCode code, std::string_view subject, std::string_view detail = {});

template <class... Args>
std::unexpected<Failure> failure(ErrorCode code, Remedy remedy, fmt::format_string<Args...> format,
                                 Args&&... args) {
  return std::unexpected(Failure{code, fmt::format(format, std::forward<Args>(args)...), remedy});
}

}  // namespace highwater::client
