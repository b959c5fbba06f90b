#pragma once

// One client's connection. Requests take effect and are answered in the order that they came. Only
// writes overlap: the next is appended while earlier ones wait for their followers.

#include <deque>

#include "broker/api/services.h"

namespace highwater {

class Clients;

void report_dropped(const Events& events, const Connection& connection, std::string_view cause);

class ClientSession final : Receiver<Bytes> {
 public:
  // `number` is its key among the sessions of `clients`, from which it removes itself when it ends.
  ClientSession(Clients& clients, uint64_t number, const std::string& listener,
                std::unique_ptr<Connection> connection);
  ~ClientSession() override;

  int64_t held_bytes() const { return held_bytes_; }
  // The memory that it holds, times how long it has gone without giving any back.
  double eviction_score() const;

 private:
  struct InFlightCall : Call {
    using Call::Call;

    Instant began;
    size_t request_bytes = 0;
    size_t held_bytes = 0;  // Roughly, until it is answered.
  };

  void on_message(Bytes frame) override;
  void on_drained() override;
  void on_buffered(size_t bytes) override;
  void on_closed(std::string_view reason) override;

  void end();  // Destroys the session.
  void pump();
  void advance_writes();
  bool write_is_held() const;
  Result<> make_progress();
  void reply(InFlightCall& call);
  bool may_start(const kafka::RequestHeader& header) const;
  Result<> start(kafka::RequestHeader header, const Bytes& frame);

  // client_session_limits.cc
  bool has_turn(bool is_write);
  void charge_for_start(InFlightCall& call, size_t array_bytes, size_t other_bytes);
  void charge_for_reply(const InFlightCall& call);
  void update_held_bytes();
  void watch_for_idleness(Millis left);
  void close_if_idle();

  Instant now() const { return services_.world.clock.now(); }

  Clients& clients_;
  const uint64_t number_;
  Services& services_;
  const std::string& listener_;
  std::unique_ptr<Connection> connection_;
  EndOfTurn pump_;
  std::deque<Bytes> unstarted_;  // While there is one, nothing more is read.
  std::deque<InFlightCall> calls_;
  size_t bytes_in_flight_ = 0;            // Of their requests.
  std::deque<InFlightCall*> unappended_;  // The writes among them that have yet to take effect.
  size_t unappended_bytes_ = 0;
  bool paused_ = false;
  bool hung_up_ = false;

  Duration last_cost_{};
  bool awaiting_turn_ = false;
  Instant active_at_;
  Timer idleness_;

  size_t buffered_bytes_ = 0;
  size_t calls_bytes_ = 0;
  int64_t held_bytes_ = 0;  // Those two, as the metrics have them.
  Instant holding_since_;
  Lifetime lifetime_;
};

}  // namespace highwater
