#include "broker/server/accepted_peers.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace highwater {
namespace {

// gRPC does not say when it is done with a socket, but it does hang up.
bool is_hung_up(const os::Descriptor& socket) {
  pollfd state{.fd = socket.get()};
  return ::poll(&state, 1, 0) == 1 && (state.revents & POLLHUP) != 0;
}

uint64_t bytes_received(const os::Descriptor& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_received;
}

}  // namespace

void AcceptedPeers::add(std::shared_ptr<os::Descriptor> socket) {
  // To look at all of them for each new one would stall the node in a flood.
  if (sockets_.size() >= look_again_at_) {
    std::erase_if(sockets_, [](const auto& each) { return is_hung_up(*each); });
    if (sockets_.size() >= limit_.connections) close_the_quietest();
    look_again_at_ = std::min(limit_.connections, sockets_.size() + sockets_.size() / 8);
  }
  sockets_.push_back(std::move(socket));
}

// To refuse new connections instead would let idle strangers lock the cluster's own nodes out.
// A quarter goes at once, so as not to sort again for the next one.
void AcceptedPeers::close_the_quietest() {
  std::vector<std::pair<uint64_t, size_t>> by_bytes_then_age;
  by_bytes_then_age.reserve(sockets_.size());
  for (size_t i = 0; i < sockets_.size(); ++i) {
    by_bytes_then_age.emplace_back(bytes_received(*sockets_[i]), i);
  }
  std::ranges::sort(by_bytes_then_age);
  by_bytes_then_age.resize((sockets_.size() + 3) / 4);
  for (const auto& [bytes, i] : by_bytes_then_age) {
    ::shutdown(sockets_[i]->get(), SHUT_RDWR);
    sockets_[i] = nullptr;
  }
  limit_.on_closed(std::erase(sockets_, nullptr));
}

}  // namespace highwater
