#pragma once

// Making TCP connections, for clients, peers and HTTP alike. Each is non-blocking, closed on exec
// and sends without delay.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/os/loop.h"

namespace highwater::os {

// Blocks until the name has an address, or the limit has passed.
Result<> await_name(const std::string& host, Duration limit);

// Accepts connections until it is destroyed, which its acceptor must not do.
class TcpListener {
 public:
  using Acceptor = Callback<Descriptor>;

  static Result<std::unique_ptr<TcpListener>> open(Loop& loop, const Address& address,
                                                   Acceptor acceptor);

 private:
  TcpListener(Loop& loop, std::unique_ptr<Socket> socket, Acceptor acceptor);
  void accept();

  std::unique_ptr<Socket> socket_;
  Acceptor acceptor_;
  Timer retry_;
};

struct DialError {
  std::string message;
  bool refused = false;  // By every address of the host.
};

// Looks a name up afresh for each connection, so a host may appear late or move.
class TcpDialer {
 public:
  using Done = Callback<Result<Descriptor, DialError>>;
  class Attempt;

  explicit TcpDialer(Loop& loop);
  ~TcpDialer();

  // `done` comes as a later event, unless the attempt has been dropped by then.
  [[nodiscard]] std::shared_ptr<Attempt> dial(const Address& address, Done done);

 private:
  struct Mailbox;

  void look_up(const std::string& host);

  Loop& loop_;
  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::string, std::vector<std::weak_ptr<Attempt>>> awaiting_host_;
  Lifetime lifetime_;
};

}  // namespace highwater::os
