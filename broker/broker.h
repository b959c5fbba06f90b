#pragma once

// A node's broker role. It recovers its logs, registers with the controller, serves clients, and
// ends with a controlled shutdown.

#include <optional>

#include "broker/network/clients.h"

namespace highwater {

class Broker {
 public:
  Broker(World& world, const NodeSettings& settings);

  Result<> start();
  void stop(Task stopped);
  void accept_follower(std::unique_ptr<PeerStream> stream);
  void accept_transaction_peer(std::unique_ptr<PeerStream> stream);

  bool ready() const { return replicas_ && controller_.image().is_live(settings_.id); }
  bool refuses_writes() const { return replicas_ && replicas_->refuses_writes(); }
  const ControllerLink& controller() const { return controller_; }
  const storage::LogManager& directory() const { return directory_; }
  const std::optional<ReplicaManager>& replicas() const { return replicas_; }
  const Services& services() const { return services_; }
  const Clients& clients() const { return clients_; }

 private:
  enum class Phase { awaiting_cluster, recovering, registering, registered, closing };

  void recover();
  void accept_client(const Listener& listener, std::unique_ptr<Connection> connection);
  void register_anew(BrokerEpoch clean_stop_epoch);
  void end_roles();
  void fill_heartbeat(pb::Heartbeat& heartbeat) const;
  void fill_registration(pb::Registration& registration) const;
  void on_metadata(const std::vector<MetadataRecord>& records, bool snapshot);
  void drop_offsets_of_deleted_topics();
  void close();

  World& world_;
  const NodeSettings& settings_;
  Phase phase_ = Phase::awaiting_cluster;
  Uuid incarnation_;
  BrokerEpoch clean_epoch_;  // The broker epoch whose data the directory holds in full, if any.
  bool was_ready_ = false;
  bool topics_deleted_ = false;  // Since the last pass through the groups' offsets.
  Task stopped_;                 // Set once it is asked to stop.

  storage::LogManager directory_;
  ControllerLink controller_;
  std::optional<ReplicaManager> replicas_;
  Services services_;
  Clients clients_{services_};
  Timer shutdown_deadline_;
  Timer next_offsets_pass_{world_.clock};
};

}  // namespace highwater
