#pragma once

// One producer of a run. It has at most max.in.flight.requests.per.connection batches' worth of
// records unanswered, so at full speed no record waits in its buffer, and at a fixed rate those
// that must wait are timed from when they were due.

#include <vector>

#include "base/world/turn.h"
#include "client/core/producer/producer_core.h"
#include "testbed/loadgen/load_context.h"
#include "testbed/loadgen/schedule.h"

namespace highwater::loadgen {

class LoadProducer {
 public:
  LoadProducer(LoadContext& context, int number);

  void prepare(Task ready);

  // Writes until the measured time is over, and calls `done` when every record has had its answer.
  void start(Instant now, Task done);

  void stop_catching_up();  // The records that are still behind their schedule are never sent.

 private:
  void write();
  std::optional<Instant> next_due(Instant now) const;
  bool has_room() const;
  bool offer(Instant due, WallTime timestamp);
  void on_answer(Instant due, const client::Answer<client::Receipt>& receipt);
  void settle(Instant due, Instant now, const client::Failure* failure);
  void commit();
  void abort(const client::Failure& cause);
  void end_transaction(const client::Failure* failure);

  LoadContext& context_;
  const int number_;
  client::ProducerCore producer_;
  const int64_t window_;  // In records.
  std::optional<Schedule> schedule_;
  int64_t last_scheduled_ = 0;  // Exclusive.

  int64_t offered_ = 0;
  int64_t answered_ = 0;  // By the leader. In a transaction a record is settled only by its end.
  int64_t settled_ = 0;
  Instant silent_since_;
  std::optional<Instant> answered_at_;  // Until the end of the turn.

  std::vector<Instant> transaction_;  // When each record of the open one was due.
  bool in_transaction_ = false;
  bool ending_transaction_ = false;

  Task done_;
  EndOfTurn writing_;
  Timer alarm_;
};

}  // namespace highwater::loadgen
