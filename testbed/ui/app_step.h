#pragma once

// What an application did with a record, which no broker can see. Only lessons have these.

#include <array>
#include <string>

#include "base/ids.h"
#include "base/world/clock.h"

namespace highwater::ui {

struct AppStep {
  // clang-format off
  enum class Verb {
    // A process. It is `committing` when it asks to commit its transaction.
    started, ended, stalled, woke, committing,
    // A producer's record. It waits from `sent` until it is `buffered` or `refused`. An attempt is
    // `transmitted`, and `returned` if it did not succeed. The last three end its way.
    sent, buffered, refused, transmitted, returned, acknowledged, unconfirmed, failed,
    // A consumer's record. It is `passed` if its id was `marked` as seen.
    polled, marked, processed, passed, thrown,
    // A consumer's partition. An offset is `offered` to a transaction.
    assigned, revoked, offered,
  };
  static constexpr auto kVerbNames = std::to_array<std::string_view>({
    "started", "ended", "stalled", "woke", "committing",
    "sent", "buffered", "refused", "transmitted", "returned", "acknowledged", "unconfirmed", "failed",
    "polled", "marked", "processed", "passed", "thrown",
    "assigned", "revoked", "offered",
  });
  // clang-format on

  Verb verb = Verb::started;
  PartitionName partition;  // These four are given where they apply.
  std::string id;
  Offset offset;
  std::string
      detail;  // The acks of what is sent, the group of a member, or else an error or a host.
  std::string process;
  Duration time{};
};

}  // namespace highwater::ui
