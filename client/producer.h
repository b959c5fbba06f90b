#pragma once

// Writes records to a cluster. Any number of threads may share one producer.
//
// Callbacks run on the producer's own threads, one at a time and for each partition in order. They
// hold up the producer, so keep them short. They must not throw. They may send, but any call of
// theirs that would have to wait fails instead.

#include <future>
#include <memory>

#include "base/properties.h"
#include "client/core/failure.h"
#include "client/core/group_offsets.h"
#include "client/core/outgoing_record.h"

namespace highwater::client {

struct ProducerSettings;

class Producer {
 public:
  // Checks the settings. Nothing connects until it is needed.
  static Answer<Producer> create(const Properties& settings);

  Producer(Producer&&) noexcept;
  Producer& operator=(Producer&&) noexcept;
  ~Producer();  // Closes, without a limit of its own.

  // Copies the record into the buffer, after waiting up to max.block.ms for metadata and for room.
  // On success the callback, which may be null, is called exactly once. On failure it never is, and
  // the record is certainly not written.
  Answer<> send(const OutgoingRecord& record, Reply<Receipt> on_delivery);

  // The same, with either kind of failure in the future.
  std::future<Answer<Receipt>> send(const OutgoingRecord& record);

  // Waits until every record sent so far is acknowledged or has failed. The answer is the first
  // such failure since the last flush.
  Answer<> flush();

  // Flushes for up to this long, fails the records that remain, and refuses any more. An open
  // transaction is aborted, and a commit that is under way is awaited, for up to max.block.ms of
  // that time.
  Answer<> close(Millis limit);

  Answer<int32_t> partition_count(const std::string& topic);
  size_t buffered_bytes();

  // Fences earlier producers of this transactional.id and ends what they left open. Call it once.
  Answer<> init_transactions();
  Answer<> begin_transaction();
  Answer<> send_offsets_to_transaction(const GroupOffsets& offsets, const GroupMetadata& group);

  // A failure's remedy says what comes next: the same call again, an abort, or a new producer.
  Answer<> commit_transaction();
  Answer<> abort_transaction();

 private:
  friend class Outbox;
  struct State;

  explicit Producer(ProducerSettings settings);

  std::unique_ptr<State> state_;
};

}  // namespace highwater::client
