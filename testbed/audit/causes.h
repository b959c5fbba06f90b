#pragma once

// The ways in which a record comes to harm, each with the setting or pattern that prevents it.

#include "testbed/audit/report.h"

namespace highwater::audit {

enum class Cause {
  leader_died_ahead,
  split_brain,
  unclean_election,
  never_synced,
  last_copy_lost,
  topic_vanished,
  deleted_early,
  retried,
  resent,
  reprocessed,
  copied,
  refused,
  unanswered,
  unconfirmed,
  never_arrived,
  transaction_aborted,
  overtaken_by_retry,
  overtaken_by_resend,
  served_again,
  overtaken_by_retention,
  never_served,
  committed_too_early,
  result_failed,
  committed_past,
  repeated_effect,
  duplicate_input,
};

struct Explanation {
  Kind kind;
  std::string_view stage;
  std::string_view cause;  // May have a place for an error's name.
  std::string_view advice;
};

Explanation explain(Cause cause);

}  // namespace highwater::audit
