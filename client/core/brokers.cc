#include "client/core/brokers.h"

#include <set>
#include <tuple>

#include "base/lookup.h"

namespace highwater::client {
namespace {

constexpr Duration kPatienceWithGuide = 5s;  // Longer than a failover, which any broker hears of.

}  // namespace

void Brokers::learn(const kafka::BrokerEndpoint& broker) {
  if (broker.id.valid()) addresses_[broker.id] = {broker.host, static_cast<uint16_t>(broker.port)};
}

Line& Brokers::line(NodeId broker, Lane lane) { return line(addresses_.at(broker), lane); }

Line& Brokers::line(const Address& address, Lane lane) {
  std::unique_ptr<Line>& line = lines_[{address, lane}];
  if (!line) line = std::make_unique<Line>(environment_, settings_, address);
  return *line;
}

Line& Brokers::any() {
  std::vector<Address> choices = settings_.bootstrap_servers;
  for (const auto& [id, address] : addresses_) choices.push_back(address);
  std::ranges::rotate(choices, choices.begin() + environment_.random.below(choices.size()));

  // A failure in any lane counts: the others to that broker are probably dead too, and would take
  // a whole timeout to find it out.
  const auto drawbacks = [&](const Address& address) {
    const Line& general = line(address, Lane::general);
    auto failed = std::max({general.last_failure(), line(address, Lane::records).last_failure(),
                            line(address, Lane::coordinator).last_failure()});
    if (const Instant* passed = lookup(passed_over_, address)) failed = std::max(failed, {*passed});
    return std::tuple(failed, general.load(), !general.connected());
  };
  return line(*std::ranges::min_element(choices, {}, drawbacks), Lane::general);
}

Line& Brokers::guide() {
  const Instant now = environment_.clock.now();
  const auto last = std::exchange(last_guided_, now);
  if (!last || now - *last > kPatienceWithGuide + settings_.retry_backoff_max) guide_since_ = now;
  if (now - guide_since_ >= kPatienceWithGuide) {
    passed_over_[any().address()] = now;
    guide_since_ = now;
  }
  return any();
}

std::string Brokers::silence() const {
  std::set<std::string> silent;
  for (const auto& [route, line] : lines_) {
    if (line->load() > 0) silent.insert(line->address().to_string());
  }
  return silent.empty() ? "no answer" : fmt::format("no answer from {}", fmt::join(silent, ", "));
}

}  // namespace highwater::client
