// AdminCore: telling whether a change was made, when the reply that said so may have been lost.

#include "client/core/admin_core.h"

namespace highwater::client {

void AdminCore::make_change(Change change, Reply<> reply) {
  struct Progress {
    Change change;
    bool was_needed = false;
    bool maybe_made = false;  // By an earlier attempt.
  };
  const auto progress = std::make_shared<Progress>(Progress{std::move(change)});

  const auto attempt = [progress](Reply<> done) {
    progress->change.attempt([progress, done = std::move(done)](Answer<> answer) mutable {
      if (answer) return done({});
      const bool maybe_ours = progress->was_needed && progress->maybe_made &&
                              answer.error().code == progress->change.refusal_once_made;
      progress->maybe_made |= answer.error().maybe_written;
      if (!maybe_ours) return done(std::move(answer));
      if (!progress->change.check_made) return done({});
      progress->change.check_made([answer, done = std::move(done)](Answer<bool> made) mutable {
        if (!made) return done(std::unexpected(std::move(made.error())));
        done(*made ? Answer<>() : answer);
      });
    });
  };

  // A refused check does not end the call: the request itself gets the refusal that counts.
  const Instant deadline = cluster_.clock().now() + timeout_;
  progress->change.check_needed(
      [this, progress, attempt, deadline, reply = std::move(reply)](Answer<> needed) mutable {
        if (!needed && needed.error().retriable()) {
          needed.error().maybe_written = false;
          return reply(std::move(needed));
        }
        progress->was_needed = needed.has_value();
        cluster_.retry<void>(std::max<Duration>(deadline - cluster_.clock().now(), 0s), attempt,
                             std::move(reply));
      });
}

}  // namespace highwater::client
