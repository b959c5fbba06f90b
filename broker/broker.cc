#include "broker/broker.h"

namespace highwater {

Broker::Broker(World& world, const NodeSettings& settings)
    : world_(world),
      settings_(settings),
      directory_(world, settings),
      controller_(
          world, settings,
          {.fill_heartbeat = [this](pb::Heartbeat& heartbeat) { fill_heartbeat(heartbeat); },
           .add_reports =
               [this](pb::Heartbeat& heartbeat) {
                 if (replicas_) replicas_->add_reports(heartbeat);
               },
           .on_connected =
               [this] {
                 if (replicas_) replicas_->repeat_reports();
               },
           .on_metadata = [this](const auto& records,
                                 bool snapshot) { on_metadata(records, snapshot); }}),
      services_{world, settings, controller_, directory_, replicas_},
      shutdown_deadline_(world.clock) {}

Result<> Broker::start() {
  for (const Listener& listener : settings_.client_listeners) {
    clients_.prepare(listener);
    TRY(world_.network.listen(listener.bind,
                              Transport(settings_.max_request_bytes, listener.security.tls),
                              [this, &listener](std::unique_ptr<Connection> connection) {
                                accept_client(listener, std::move(connection));
                              }));
  }
  // A damaged log has lost records, so the broker registers again as after an unclean shutdown.
  // That takes it out of every ISR and ELR (KIP-966).
  directory_.on_damage = [this] {
    if (phase_ == Phase::registering || phase_ == Phase::registered) register_anew(BrokerEpoch());
  };
  TRY(directory_.load());
  controller_.guard().bind(directory_.cluster_id());
  // Recovery writes, so it waits until the directory is known to be of the controllers' cluster.
  if (!directory_.cluster_id().valid()) recover();
  return {};
}

void Broker::recover() {
  phase_ = Phase::recovering;
  directory_.recover([this] {
    if (phase_ == Phase::recovering) register_anew(directory_.clean_stop_epoch());
    if (stopped_) close();
  });
}

// A broker that knows nothing yet would tell clients that their topics do not exist.
void Broker::accept_client(const Listener& listener, std::unique_ptr<Connection> connection) {
  if (was_ready_ && phase_ != Phase::closing) clients_.accept(listener, std::move(connection));
}

void Broker::accept_follower(std::unique_ptr<PeerStream> stream) {
  if (replicas_) replicas_->accept(std::move(stream));
}

void Broker::accept_transaction_peer(std::unique_ptr<PeerStream> stream) {
  services_.transactions.accept(std::move(stream));
}

void Broker::register_anew(BrokerEpoch clean_stop_epoch) {
  end_roles();
  phase_ = Phase::registering;
  incarnation_ = world_.random.uuid();
  clean_epoch_ = clean_stop_epoch;
  controller_.heartbeat_soon();
}

void Broker::end_roles() {
  replicas_.reset();
  for (const auto& [id, log] : directory_.logs()) services_.on_partition_changed(id);
}

void Broker::fill_heartbeat(pb::Heartbeat& heartbeat) const {
  heartbeat.set_broker_epoch(replicas_ ? replicas_->broker_epoch().value : BrokerEpoch().value);
  heartbeat.set_want_shut_down(static_cast<bool>(stopped_));
  heartbeat.set_refuses_writes(refuses_writes());
  if (phase_ == Phase::registering && controller_.image().cluster_id().valid()) {
    fill_registration(*heartbeat.mutable_registration());
  }
}

void Broker::fill_registration(pb::Registration& registration) const {
  BrokerState self{.id = settings_.id,
                   .incarnation_id = incarnation_,
                   .directory_id = directory_.directory_id(),
                   .peer_address = settings_.peer_listener.advertised,
                   .defaults = DurabilityDefaults::of(settings_.topic_defaults)};
  for (const Listener& listener : settings_.client_listeners) {
    self.listeners[listener.name] = listener.advertised;
  }
  encode_broker(self, *registration.mutable_broker());
  const BrokerState* last = controller_.image().broker(settings_.id);
  registration.set_replaces_epoch(last ? last->epoch.value : BrokerEpoch().value);
  registration.set_clean_stop_epoch(clean_epoch_.value);
}

void Broker::on_metadata(const std::vector<MetadataRecord>& records, bool snapshot) {
  const Image& image = controller_.image();
  if (phase_ == Phase::closing || !image.cluster_id().valid()) return;
  if (phase_ == Phase::awaiting_cluster) return recover();
  const BrokerState* self = image.broker(settings_.id);
  const bool registered = self && self->incarnation_id == incarnation_;
  if (phase_ == Phase::registered) {
    if (!registered)
      return world_.halt(fmt::format("another broker has taken the id {}", settings_.id));
    replicas_->on_metadata(records, snapshot);
    services_.transactions.on_metadata();
    const auto removes = [](const auto& record) {
      return std::holds_alternative<TopicRemoval>(record);
    };
    topics_deleted_ |= snapshot || std::ranges::any_of(records, removes);
    drop_offsets_of_deleted_topics();
  } else if (phase_ == Phase::registering) {
    controller_.heartbeat_soon();
    if (!registered) return;
    phase_ = Phase::registered;
    clean_epoch_ = self->epoch;
    directory_.bind_cluster(image.cluster_id());
    replicas_.emplace(world_, settings_, directory_, controller_, self->epoch,
                      [this](PartitionId id) { services_.on_partition_changed(id); });
  }
  if (ready() && !std::exchange(was_ready_, true)) {
    world_.events.emit(EventKind::node_ready, "broker {} serves clients", settings_.id);
  }
  if (registered && self->in_controlled_shutdown && stopped_) close();
}

// This goes through every offset of every group, so deletions in quick succession share one pass.
// Until then the coordinators hide those offsets from clients, since each bears its topic's id.
void Broker::drop_offsets_of_deleted_topics() {
  if (!topics_deleted_ || next_offsets_pass_.running()) return;
  topics_deleted_ = false;
  next_offsets_pass_.start(1s, [this] { drop_offsets_of_deleted_topics(); });
  services_.on_topics_deleted();
}

void Broker::stop(Task stopped) {
  if (phase_ == Phase::awaiting_cluster) {
    phase_ = Phase::closing;
    return stopped();
  }
  stopped_ = std::move(stopped);
  if (phase_ == Phase::recovering) return;
  if (phase_ != Phase::registered || !controller_.active().valid()) return close();
  controller_.heartbeat_soon();
  shutdown_deadline_.start(settings_.session_timeout, [this] { close(); });
}

void Broker::close() {
  if (std::exchange(phase_, Phase::closing) == Phase::closing) return;
  end_roles();
  directory_.close(clean_epoch_, std::move(stopped_));
}

}  // namespace highwater
