#include "config/completion.h"

#include <algorithm>
#include <set>

#include "base/strings.h"
#include "config/placement.h"
#include "config/setting.h"

namespace highwater {
namespace {

constexpr int kPeerPortAboveClients = 100;
constexpr uint16_t kZooKeeperPort = 2181;
constexpr const char* kVotersKey = "controller.quorum.voters";

class Completion {
 public:
  Completion(Properties& settings, const ClaimName& claim) : settings_(settings), claim_(claim) {}

  Result<std::vector<std::string>> run() {
    if (text("broker.id") == "-1") settings_.erase("broker.id");  // Kafka's way to leave it unset.
    const bool for_zookeeper = !text("zookeeper.connect").empty();
    const bool alone = for_zookeeper && text("process.roles").empty() && text(kVotersKey).empty();
    if (alone) settings_["process.roles"] = "broker,controller";
    const bool is_broker = lower_case(text("process.roles")).contains("broker");
    if (for_zookeeper && is_broker) settings_.try_emplace("listeners", "PLAINTEXT://:9092");
    if ((for_zookeeper && is_broker) || !is_controller()) add_peer_listener();
    if (alone) TRY(stand_alone());
    if (text(kVotersKey).empty()) take_voters_from_bootstrap_servers();
    keep_one_replica();
    return warnings_;
  }

 private:
  std::string text(const std::string& key, std::string_view otherwise = "") const {
    const auto found = settings_.find(key);
    return std::string(found == settings_.end() ? otherwise : trimmed(found->second));
  }
  std::string id() const { return text("node.id", text("broker.id")); }
  bool is_controller() const { return lower_case(text("process.roles")).contains("controller"); }

  std::vector<Listener> listeners() const {
    auto all = parse_listeners(text("listeners")).value_or(std::vector<Listener>());
    const auto advertised = parse_listeners(text("advertised.listeners"));
    for (const Listener& entry : advertised.value_or(std::vector<Listener>())) {
      const auto found = std::ranges::find(all, entry.name, &Listener::name);
      if (found != all.end()) found->advertised = entry.advertised;
    }
    return all;
  }

  std::optional<Listener> peer_listener() const {
    const std::string names =
        text("controller.listener.names", PlacementText().controller_listener_names);
    for (const Listener& listener : listeners()) {
      if (is_peer_listener(listener.name, names)) return listener;
    }
    return std::nullopt;
  }

  // Kafka's brokers fetch from one another on a listener for clients.
  void add_peer_listener() {
    const std::vector<Listener> all = listeners();
    if (all.empty() || peer_listener()) return;
    const std::string name = upper_case(text("inter.broker.listener.name", "PLAINTEXT"));
    const auto named = std::ranges::find(all, name, &Listener::name);
    Listener peer = named == all.end() ? all.front() : *named;
    if (peer.bind.port > UINT16_MAX - kPeerPortAboveClients) return;
    peer.advertised.port = peer.bind.port += kPeerPortAboveClients;

    settings_["listeners"] += ",PEER://" + peer.bind.to_string();
    if (peer.advertised != peer.bind) {
      settings_["advertised.listeners"] += ",PEER://" + peer.advertised.to_string();
    }
    warnings_.push_back(fmt::format("listeners has none for other nodes, so PEER://{} is added",
                                    peer.bind.to_string()));
  }

  // Brokers on one machine can notice each other. Those on several cannot, but only one has id 1.
  Result<> claim_zookeeper() const {
    for (const char* key :
         {"default.replication.factor", "min.insync.replicas", "offsets.topic.replication.factor",
          "transaction.state.log.replication.factor"}) {
      if (parse_integer(text(key)) > 1) return fail("{} is {}", key, text(key));
    }
    const std::string connect = text("zookeeper.connect");
    const size_t root = std::min(connect.find('/'), connect.size());
    const auto only = Address::parse(connect.substr(0, root));
    if ((!only || !only->is_loopback()) && id() != "1")
      return fail("its id is {}, and not 1", id());
    // The host is left out, since one has many names.
    std::set<uint16_t> ports;
    for (const std::string_view server : split_list(std::string_view(connect).substr(0, root))) {
      ports.insert(Address::parse(server).value_or(Address{.port = kZooKeeperPort}).port);
    }
    const std::string path = connect.substr(root) == "/" ? "" : connect.substr(root);
    for (const uint16_t port : ports) {
      if (claim_(fmt::format("highwater:zookeeper:{}{}", port, path))) continue;
      return fail("another node on this machine names the same ZooKeeper port and path");
    }
    return {};
  }

  // Brokers that were to meet in ZooKeeper would each report ready, with topics of their own.
  Result<> stand_alone() {
    const auto peer = peer_listener();
    if (!peer || id().empty()) return {};
    Address address = peer->advertised;
    if (address.host.empty()) address.host = "127.0.0.1";
    const std::string voter = fmt::format("{}@{}", id(), address.to_string());
    if (const auto claimed = claim_zookeeper(); !claimed) {
      return fail(
          "brokers cannot meet in ZooKeeper here, and this one may be one of several: {}. "
          "Give each process.roles=broker,controller and the same controller.quorum.voters, which "
          "lists them all, and this one as {}. A broker that is to be alone lists only itself",
          claimed.error().message, voter);
    }
    settings_[kVotersKey] = voter;
    settings_.erase("zookeeper.connect");
    warnings_.emplace_back(
        "zookeeper.connect has no effect, so this node is a cluster by itself; to join others, set "
        "process.roles and controller.quorum.voters");
    return {};
  }

  // The list has no ids. A broker needs none, and a lone controller knows its own.
  void take_voters_from_bootstrap_servers() {
    const std::string list = text("controller.quorum.bootstrap.servers");
    const std::vector<std::string_view> servers = split_list(list);
    if (servers.empty() || !std::ranges::all_of(servers, [](std::string_view server) {
          return Address::parse(server).has_value();
        })) {
      return;
    }
    if (is_controller() && (servers.size() > 1 || !is_own(*Address::parse(servers[0])))) return;
    std::vector<std::string> voters;
    voters.reserve(servers.size());
    for (const std::string_view server : servers) {
      const std::string stand_in = std::to_string(kMaxInt32 - std::ssize(voters));
      voters.push_back(fmt::format("{}@{}", is_controller() ? id() : stand_in, server));
    }
    settings_[kVotersKey] = fmt::format("{}", fmt::join(voters, ","));
    settings_.erase("controller.quorum.bootstrap.servers");
  }

  // A controller that was to join another must not found a cluster of its own.
  bool is_own(const Address& server) const {
    const auto peer = peer_listener();
    if (!peer) return false;
    const bool local = peer->bind.host.empty() || peer->bind.is_loopback();
    return server == peer->advertised ||
           (local && server.is_loopback() && server.port == peer->bind.port);
  }

  // Kafka's files for one machine count on its default of one replica.
  void keep_one_replica() {
    if (text("offsets.topic.replication.factor") != "1") return;
    if (split_list(text(kVotersKey)).size() != 1) return;
    if (!settings_.try_emplace("default.replication.factor", "1").second) return;
    settings_.try_emplace("min.insync.replicas", "1");
    warnings_.emplace_back(
        "default.replication.factor is taken to be 1, as in Kafka, because there is one controller "
        "and offsets.topic.replication.factor is 1");
  }

  Properties& settings_;
  const ClaimName& claim_;
  std::vector<std::string> warnings_;
};

}  // namespace

Result<std::vector<std::string>> complete_kafka_settings(PropertiesFile& file,
                                                         const ClaimName& claim) {
  auto warnings = Completion(file.values, claim).run();
  if (warnings) return warnings;
  return fail("{}: {}", located_key("zookeeper.connect", file.origins), warnings.error().message);
}

}  // namespace highwater
