#pragma once

// A fault as one value, read from the words that people use for it: "isolate leader:orders/0
// --from controllers --for 5s". Stories and the random simulator both speak in these.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "base/result.h"

namespace highwater {

struct Target {
  enum class Kind { node, leader, follower, controller, all };

  Kind kind = Kind::node;
  NodeId node;
  PartitionName partition;
};

struct Fault {
  enum class Kind {
    kill,  // Keeps the page cache.
    stop,
    start,
    restart,
    pause,
    resume,
    power_cut,  // Kills, and loses some of what was never synced.
    wipe,
    corrupt,  // Flips one stored bit.
    isolate,
    cut,
    reset,  // Breaks the connections that are open now.
    delay,
    slow_disk,
    disk_full,
    disk_error,
    clock,
    heal,
  };
  enum class Others { peers, controllers, brokers, clients, all };

  Kind kind = Kind::heal;
  std::vector<Target> targets;
  Others from = Others::peers;
  bool one_way = false;
  Duration by{};
  Duration jitter{};
  std::optional<Duration> lasts;  // Until it is undone; otherwise until `heal`.

  static Result<Fault> parse(std::string_view words);
};

}  // namespace highwater
