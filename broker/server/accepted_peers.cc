#include "broker/server/accepted_peers.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace highwater {
namespace {

constexpr Duration kSweepInterval = 1s;

// gRPC does not say when it is done with a socket, but it does hang up.
bool is_hung_up(const os::Descriptor& socket) {
  pollfd state{.fd = socket.get()};
  return ::poll(&state, 1, 0) == 1 && (state.revents & POLLHUP) != 0;
}

}  // namespace

uint64_t bytes_received(const os::Descriptor& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_received;
}

void AcceptedPeers::add(std::shared_ptr<os::Descriptor> socket) {
  if (!sweep_.running()) sweep_.repeat(kSweepInterval, [this] { forget_hung_up(); });
  // It makes room for many, since to look at all of them for each new one would stall the node.
  if (sockets_.size() >= limit_.connections) {
    forget_hung_up();
    const size_t kept = limit_.connections * 3 / 4;
    if (sockets_.size() > kept) close_the_quietest(sockets_.size() - kept);
  }
  sockets_.push_back(std::move(socket));
}

void AcceptedPeers::forget_hung_up() {
  std::erase_if(sockets_, [](const auto& socket) { return is_hung_up(*socket); });
}

// To refuse new connections instead would let silent strangers lock the cluster's own nodes out.
void AcceptedPeers::close_the_quietest(size_t count) {
  std::vector<std::pair<uint64_t, size_t>> by_bytes_then_age;
  by_bytes_then_age.reserve(sockets_.size());
  for (size_t i = 0; i < sockets_.size(); ++i) {
    by_bytes_then_age.emplace_back(bytes_received(*sockets_[i]), i);
  }
  std::ranges::sort(by_bytes_then_age);
  by_bytes_then_age.resize(count);
  for (const auto& [bytes, i] : by_bytes_then_age) {
    ::shutdown(sockets_[i]->get(), SHUT_RDWR);
    sockets_[i] = nullptr;
  }
  std::erase(sockets_, nullptr);
  limit_.on_closed(count);
}

}  // namespace highwater
