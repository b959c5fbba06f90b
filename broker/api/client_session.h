#pragma once

// One client's connection. Requests take effect and are answered in the order that they came. Only
// writes overlap: the next is appended while earlier ones wait for their followers.

#include <deque>

#include "broker/api/services.h"

namespace highwater {

class ClientSession final : Receiver<Bytes> {
 public:
  // `on_ended` destroys the session.
  ClientSession(Services& services, const std::string& listener,
                std::unique_ptr<Connection> connection, std::function<void()> on_ended);

 private:
  void on_message(Bytes frame) override;
  void on_drained() override { pump_.request(); }
  void on_closed(std::string_view /*reason*/) override { std::exchange(on_ended_, {})(); }

  void pump();
  Result<> make_progress();
  void count_reply(const Call& call);
  bool may_start(const kafka::RequestHeader& header) const;
  Result<> start(kafka::RequestHeader header, const Bytes& frame);

  Services& services_;
  const std::string& listener_;
  std::unique_ptr<Connection> connection_;
  std::function<void()> on_ended_;
  EndOfTurn pump_;
  std::deque<Bytes> unstarted_;  // While there is one, nothing more is read.
  std::deque<Call> calls_;
  bool paused_ = false;
};

}  // namespace highwater
