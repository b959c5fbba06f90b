#pragma once

// Stores records on this machine's disk, and sends them from there until the cluster has them. A
// record that `add` accepted survives a crash and an outage of any length. It may be written more
// than once, but every copy has the same `outbox-id` header, by which a DedupStore drops the rest.
// A record is not sent until the earlier ones of its partition are acknowledged or dead letters.
//
// Any number of threads may share one outbox.

#include <filesystem>
#include <memory>

#include "base/properties.h"
#include "client/core/failure.h"
#include "client/patterns/state.h"
#include "client/patterns/stored_record.h"

namespace highwater::client {

struct OutboxOptions {
  std::filesystem::path directory;
  std::string dead_letter_topic;  // For the records that no retry can get into their own.
  Properties producer;            // With acks=all and no transactional.id.
};

class Outbox {
 public:
  // Creates the directory if it is missing, and begins to send what is left in it.
  static Answer<Outbox> open(OutboxOptions options);

  Outbox(Outbox&&) noexcept;
  Outbox& operator=(Outbox&&) noexcept;
  ~Outbox();  // Does not flush: what is left goes after the next `open`.

  // Stores the records and the changes in one synced write, and does not wait for the cluster.
  // After a crash, the state tells the application which records it has already added.
  Answer<> add(std::span<const OutgoingRecord> records, const StateChanges& changes = {});
  Answer<std::optional<std::string>> get(std::string_view key) const;

  // Waits until the records added so far have left. A failure names what holds them up, and
  // unless its remedy is `close` the outbox goes on trying.
  Answer<> flush(Millis limit);
  size_t pending() const;

  // A record that is too large even for the dead-letter topic stays here, and only its id and the
  // cause go there.
  Answer<std::optional<StoredRecord>> kept(std::string_view id) const;
  Answer<> discard_kept(std::string_view id);

 private:
  struct State;

  explicit Outbox(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace highwater::client
