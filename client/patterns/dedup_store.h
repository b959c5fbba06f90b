#pragma once

// A consumer's state on this machine's disk, with the ids of the messages that made it. An id and
// its effect are one atomic write, so a message takes effect once however often it is delivered.
//
// Any number of threads may share one store. Their effects run one at a time.

#include <filesystem>
#include <functional>
#include <memory>

#include "client/core/consumer/records.h"
#include "client/core/failure.h"
#include "client/patterns/state.h"

namespace highwater::client {

// The id that an outbox gave the record. Without one it is the record's place in its log, which
// catches a second delivery, but not a second write.
std::string message_id(const ConsumerRecord& record);

class DedupStore {
 public:
  // It may call `get` and `for_each`. Whatever it does outside the store may happen again.
  using Effect = std::function<Answer<StateChanges>()>;
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  static Answer<DedupStore> open(const std::filesystem::path& directory);  // Creates it if need be.

  DedupStore(DedupStore&&) noexcept;
  DedupStore& operator=(DedupStore&&) noexcept;
  ~DedupStore();

  // If the id is new, runs the effect and stores its changes with the id. Returns whether it was.
  // If the effect fails, nothing is stored.
  Answer<bool> apply(std::string_view id, const Effect& effect);

  // Call it before committing offsets. Otherwise a power cut could undo effects whose messages
  // would never come again.
  Answer<> sync();

  Answer<std::optional<std::string>> get(std::string_view key) const;
  Answer<> for_each(const Visitor& visit) const;  // In the order of the keys.

  // Drops the ids that were applied before this time, and returns how many. Their messages would
  // then take effect again.
  Answer<size_t> forget_ids_before(WallTime time);

 private:
  struct State;

  explicit DedupStore(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace highwater::client
