#include "broker/server/message_limit.h"

#include <sys/socket.h>

#include <algorithm>

#include "broker/server/accepted_peers.h"

namespace highwater {
namespace {

// The next check comes before a peer at this speed could pass the limit.
constexpr uint64_t kFastestBytesPerMillisecond = 2 << 20;
constexpr Duration kShortestCheckInterval = 5ms;

// Framing and the start of the next message count as received too. They must not push a message
// that is at the limit over it.
constexpr uint64_t kReadAheadBytes = 32 << 20;

}  // namespace

void MessageLimit::watch(const std::shared_ptr<GrpcCall>& call,
                         std::weak_ptr<os::Descriptor> socket) {
  call->max_message_bytes = max_bytes_;
  watched_.push_back({call, std::move(socket)});
  if (!timer_.running()) timer_.start(kShortestCheckInterval, [this] { check(); });
}

void MessageLimit::check() {
  const uint64_t allowed = max_bytes_ + kReadAheadBytes;
  uint64_t most = 0;
  std::erase_if(watched_, [&](Watched& watched) {
    const auto call = watched.call.lock();
    const auto socket = watched.socket.lock();
    if (!call || !socket) return true;
    const uint64_t total = std::max(bytes_received(*socket), watched.received);
    const uint64_t received = total - std::exchange(watched.received, total);
    // Each delivery starts the count afresh, or framing and pings would add up over the years.
    const auto delivered = std::exchange(call->delivered_bytes, std::nullopt);
    watched.outstanding =
        delivered ? received - std::min(received, *delivered) : watched.outstanding + received;
    if (watched.outstanding <= allowed) {
      most = std::max(most, watched.outstanding);
      return false;
    }
    call->cut_for_size = true;
    ::shutdown(socket->get(), SHUT_RDWR);
    call->cancel();
    return true;
  });
  if (watched_.empty()) return;
  const Millis soonest((allowed - most) / kFastestBytesPerMillisecond);
  timer_.start(std::max<Duration>(soonest, kShortestCheckInterval), [this] { check(); });
}

}  // namespace highwater
