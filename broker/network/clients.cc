#include "broker/network/clients.h"

#include <ranges>

#include "base/lookup.h"
#include "base/plural.h"

namespace highwater {
namespace {

constexpr int64_t kRoomBesideLargestRequest = 1 << 20;

}  // namespace

void Clients::prepare(const Listener& listener) {
  if (!listener.security.has_sasl()) return;
  accounts_.try_emplace(listener.name, listener.security, services_.world.random);
}

void Clients::accept(const Listener& listener, std::unique_ptr<Connection> connection) {
  if (const int limit = services_.settings.limits.connections; metrics_.connections >= limit) {
    if (authenticators_.empty()) {
      return services_.world.events.emit(
          EventKind::limit_reached,
          "refuses a client's connection: max.connections, or half of the descriptors, is {}",
          limit);
    }
    close_some_unauthenticated("max.connections");
  }
  if (!listener.security.tls && !listener.security.has_sasl()) {
    return begin_session(listener, std::move(connection), {});
  }
  const uint64_t number = ++accepted_;
  authenticators_.try_emplace(number, *this, number, listener, lookup(accounts_, listener.name),
                              std::move(connection));
}

void Clients::begin_session(const Listener& listener, std::unique_ptr<Connection> connection,
                            const Bytes& versions_request) {
  const uint64_t number = ++accepted_;
  sessions_.try_emplace(number, *this, number, listener.name,
                        services_.world.network.admit(std::move(connection), versions_request));
}

// To refuse the newcomer instead would let strangers lock everyone out. A good client authenticates
// within moments and seldom comes in crowds, so the oldest of the busiest hosts go.
void Clients::close_some_unauthenticated(std::string_view limit) {
  std::map<std::string_view, size_t> newer_of_host;
  std::vector<std::pair<size_t, uint64_t>> by_rank;
  by_rank.reserve(authenticators_.size());
  for (const auto& [id, authenticator] : std::views::reverse(authenticators_)) {
    by_rank.emplace_back(newer_of_host[authenticator.host()]++, id);
  }
  std::ranges::sort(by_rank, [](const auto& one, const auto& other) {
    return one.first != other.first ? one.first > other.first : one.second < other.second;
  });
  by_rank.resize(by_rank.size() / 8 + 1);  // So as not to sort again for the next one.
  for (const auto& [rank, number] : by_rank) authenticators_.erase(number);
  services_.world.events.emit(EventKind::limit_reached,
                              "closes {} that had not authenticated: {} is reached",
                              count_of(by_rank.size(), "connection"), limit);
}

// To stop reading instead would let those who hold the memory keep everyone else waiting. A client
// that works gives memory back within moments, so the ones to go have held the most for longest.
void Clients::keep_within_memory() {
  const NodeSettings& settings = services_.settings;
  const int64_t& held = metrics_.held_bytes;
  const int64_t limit = std::max<int64_t>(settings.limits.buffered_bytes,
                                          settings.max_request_bytes + kRoomBesideLargestRequest);
  if (held <= limit || settings.limits.buffered_bytes <= 0) return;
  while (held > limit && !authenticators_.empty()) {
    close_some_unauthenticated("queued.max.request.bytes");
  }
  if (held <= limit) return;

  // A request that merely waits may be old, but closing it would free next to nothing.
  const int64_t notable = held / std::ssize(sessions_) / 2;
  std::vector<std::pair<double, uint64_t>> by_score;
  by_score.reserve(sessions_.size());
  for (const auto& [number, session] : sessions_) {
    by_score.emplace_back(session.held_bytes() >= notable ? session.eviction_score() : 0, number);
  }
  std::ranges::sort(by_score, std::greater());

  // It frees more than it must, so as not to sort again for the next byte.
  const int64_t before = held;
  size_t closed = 0;
  while (held > limit - limit / 8) sessions_.erase(by_score.at(closed++).second);
  services_.world.events.emit(
      EventKind::limit_reached,
      "closes {} that held {} bytes: queued.max.request.bytes allows {} for all",
      count_of(closed, "connection"), before - held, limit);
}

}  // namespace highwater
