#include "base/os/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace highwater::os {

struct Endpoint {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  };
  socklen_t length = sizeof(v6);

  bool is_loopback() const {
    return any.sa_family == AF_INET
               ? ntohl(v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
  }
  void set_port(uint16_t port) {
    (any.sa_family == AF_INET ? v4.sin_port : v6.sin6_port) = htons(port);
  }
};

using Endpoints = std::vector<Endpoint>;

namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Duration kRestAfterAccepts = 1ms;  // Or a flood would leave other threads no turn.
constexpr Duration kAcceptRetryDelay = 50ms;
constexpr Duration kLookUpRetryDelay = 250ms;
constexpr Duration kFirstPatience = 250ms;  // With one of a host's several addresses.

// Blocks, unless the flags forbid names. IPv4 comes first, which is where Kafka's clients look.
Result<Endpoints> resolve(const std::string& host, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.empty() ? nullptr : host.c_str(), "0", &hints, &found)) {
    return fail("{}", ::gai_strerror(error));
  }
  Endpoints endpoints;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    Endpoint& endpoint = endpoints.emplace_back();
    endpoint.length = each->ai_addrlen;
    std::memcpy(&endpoint.v6, each->ai_addr, each->ai_addrlen);
  }
  ::freeaddrinfo(found);
  std::ranges::stable_partition(endpoints,
                                [](const Endpoint& each) { return each.any.sa_family == AF_INET; });
  return endpoints;
}

// Loopback has no congestion. Where the system's default is BBR, its pacing only adds timers, which
// cost a tenth of the throughput of large batches. Every process may choose Reno, which has none.
void avoid_pacing(const Descriptor& socket) {
  constexpr std::string_view kReno = "reno";
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, kReno.data(), kReno.size());
}

// Accepted sockets inherit these options from their listener.
Result<std::unique_ptr<Socket>> open_socket(Loop& loop, const Endpoint& endpoint) {
  Descriptor socket(
      ::socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket.valid() ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0) {
    return fail("{}", error_text());
  }
  if (endpoint.is_loopback()) avoid_pacing(socket);
  return Socket::watch(loop, std::move(socket));
}

Result<std::unique_ptr<Socket>> bind_socket(Loop& loop, const Address& address) {
  const auto endpoints = resolve(address.host, AI_PASSIVE);
  TRY(endpoints);
  Endpoint endpoint = endpoints->front();
  endpoint.set_port(address.port);
  auto socket = open_socket(loop, endpoint);
  TRY(socket);
  if (::bind((*socket)->get(), &endpoint.any, endpoint.length) != 0 ||
      ::listen((*socket)->get(), SOMAXCONN) != 0) {
    return fail("{}", error_text());
  }
  return socket;
}

// If nobody listens on a local port, the kernel may pick that very port to connect from.
bool connected_to_itself(const Socket& socket, const Endpoint& remote) {
  Endpoint local;
  return ::getsockname(socket.get(), &local.any, &local.length) == 0 &&
         std::memcmp(&local.any, &remote.any, remote.length) == 0;
}

}  // namespace

Result<> await_name(const std::string& host, Duration limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (true) {
    const auto endpoints = resolve(host, AI_PASSIVE);
    if (endpoints) return {};
    if (std::chrono::steady_clock::now() >= deadline) return std::unexpected(endpoints.error());
    std::this_thread::sleep_for(kLookUpRetryDelay);
  }
}

Result<std::unique_ptr<TcpListener>> TcpListener::open(Loop& loop, const Address& address,
                                                       Acceptor acceptor) {
  auto socket = bind_socket(loop, address);
  if (!socket) return fail("cannot listen on {}: {}", address.to_string(), socket.error().message);
  return std::unique_ptr<TcpListener>(
      new TcpListener(loop, std::move(*socket), std::move(acceptor)));
}

TcpListener::TcpListener(Loop& loop, std::unique_ptr<Socket> socket, Acceptor acceptor)
    : socket_(std::move(socket)), acceptor_(std::move(acceptor)), retry_(loop) {
  socket_->when_readable([this] { accept(); });
}

void TcpListener::accept() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Descriptor accepted(::accept4(socket_->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.valid()) {
      acceptor_(std::move(accepted));
    } else if (errno == EAGAIN) {
      return socket_->when_readable([this] { accept(); });
    } else if (errno != ECONNABORTED) {
      // Out of descriptors or memory. The connection stays in the backlog, so the listener stays
      // readable, and waiting for that would spin.
      return retry_.start(kAcceptRetryDelay, [this] { accept(); });
    }
  }
  retry_.start(kRestAfterAccepts, [this] { accept(); });
}

// Tries each address of a host in turn.
class TcpDialer::Attempt {
 public:
  Attempt(Loop& loop, Address address, Done done)
      : loop_(loop), address_(std::move(address)), done_(std::move(done)), silence_(loop) {}

  void begin(const Result<Endpoints>& endpoints) {
    if (endpoints) {
      untried_.assign(endpoints->rbegin(), endpoints->rend());
    } else {
      note_failure(endpoints.error().message, false);
    }
    try_next();
  }

 private:
  void try_next() {
    silence_.cancel();
    while (!untried_.empty()) {
      endpoint_ = untried_.back();
      endpoint_.set_port(address_.port);
      untried_.pop_back();
      auto socket = open_socket(loop_, endpoint_);
      if (socket) {
        socket_ = std::move(*socket);
        if (!untried_.empty()) silence_.start(patience_, [this] { postpone(); });
        return connect();
      }
      note_failure(socket.error().message, false);
    }
    socket_.reset();
    finish(std::unexpected(error_));
  }

  // An address that a host has left often stays silent, and would use up every attempt. It may only
  // be far away, so it gets a longer turn after the others.
  void postpone() {
    untried_.insert(untried_.begin(), endpoint_);
    patience_ *= 2;
    try_next();
  }

  // Calling connect again tells how the first call has fared.
  void connect() {
    int error = ::connect(socket_->get(), &endpoint_.any, endpoint_.length) == 0 ? 0 : errno;
    if (error == EINPROGRESS || error == EALREADY) {
      return socket_->when_writable([this] { connect(); });
    }
    if (error == 0 && connected_to_itself(*socket_, endpoint_)) error = ECONNREFUSED;
    if (error == 0) return finish(socket_->release());
    note_failure(error_text(error), error == ECONNREFUSED);
    try_next();
  }

  void note_failure(const std::string& cause, bool refused) {
    error_.message = fmt::format("cannot connect to {}: {}", address_.to_string(), cause);
    error_.refused = error_.refused && refused;
  }

  // The callback may drop this attempt.
  void finish(Result<Descriptor, DialError> outcome) {
    silence_.cancel();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  Loop& loop_;
  const Address address_;
  Done done_;
  Endpoints untried_;
  Endpoint endpoint_;
  std::unique_ptr<Socket> socket_;
  DialError error_{.refused = true};
  Duration patience_ = kFirstPatience;
  Timer silence_;
};

// How a look-up's thread reaches the loop, if the dialer is still there.
struct TcpDialer::Mailbox {
  std::mutex mutex;
  Loop* loop = nullptr;
};

TcpDialer::TcpDialer(Loop& loop) : loop_(loop), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->loop = &loop;
}

TcpDialer::~TcpDialer() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->loop = nullptr;
}

std::shared_ptr<TcpDialer::Attempt> TcpDialer::dial(const Address& address, Done done) {
  auto attempt = std::make_shared<Attempt>(loop_, address, std::move(done));
  if (auto numeric = resolve(address.host, AI_NUMERICHOST)) {
    loop_.post([wanted = std::weak_ptr(attempt), numeric = std::move(numeric)] {
      if (const auto alive = wanted.lock()) alive->begin(numeric);
    });
  } else {
    auto& awaiting = awaiting_host_[address.host];
    awaiting.push_back(attempt);
    if (awaiting.size() == 1) look_up(address.host);
  }
  return attempt;
}

// A look-up cannot be cancelled and may take many seconds. On a detached thread of its own, a dead
// node's name holds up neither other names nor the exit.
void TcpDialer::look_up(const std::string& host) {
  auto answer = lifetime_.guard([this, host](const Result<Endpoints>& endpoints) {
    const auto awaiting = awaiting_host_.extract(host);
    for (const auto& wanted : awaiting.mapped()) {
      if (const auto alive = wanted.lock()) alive->begin(endpoints);
    }
  });
  std::thread([mailbox = mailbox_, host, answer] {
    const auto endpoints = resolve(host, 0);
    const std::lock_guard lock(mailbox->mutex);
    if (mailbox->loop != nullptr) mailbox->loop->post(std::bind_front(answer, endpoints));
  }).detach();
}

}  // namespace highwater::os
