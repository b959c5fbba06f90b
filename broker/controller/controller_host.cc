#include "broker/controller/controller_host.h"

#include "base/lookup.h"
#include "broker/raft/stored.h"
#include "proto/convert.h"

namespace highwater {

Result<> ControllerHost::check_stored() const {
  const auto stored = raft::load(world_.store, settings_);
  TRY(stored);
  const raft::Log& log = stored->log;
  TRY(decode_records(log.snapshot().data()));
  for (LogIndex index(log.snapshot().index()); index < log.last();) {
    index = index.next();
    TRY(decode_records(log.at(index).data()));
  }
  return {};
}

void ControllerHost::accept_broker(std::unique_ptr<PeerStream> stream) {
  const uint64_t number = ++streams_accepted_;
  const auto heard = [this, number](pb::ToController& message, const Chain&) {
    on_message(number, message);
  };
  streams_.try_emplace(number, std::move(stream),
                       BrokerChannel::Handlers{heard, [this, number] { on_closed(number); }});
}

// A heartbeat from another cluster could otherwise keep alive, stop or replace a broker of this
// one.
void ControllerHost::on_message(uint64_t number, const pb::ToController& message) {
  const Uuid theirs = to_uuid(message.cluster());
  if (theirs.valid() && theirs != quorum_.guard().cluster()) {
    BrokerStream& stream = streams_.at(number);
    if (!message.has_heartbeat() || stream.channel.congested()) return;
    if (quorum_.guard().refuses("broker", NodeId(message.heartbeat().broker()), theirs)) {
      send(stream, {});
    }
    return;
  }
  if (message.has_heartbeat()) on_heartbeat(number, message.heartbeat());
  if (message.has_request()) on_request(number, message.request());
}

void ControllerHost::on_heartbeat(uint64_t number, const pb::Heartbeat& heartbeat) {
  BrokerStream& stream = streams_.at(number);
  if (!stream.broker.valid()) {
    stream.broker = NodeId(heartbeat.broker());
    // A broker that dials again has given up its older streams, which a cut may keep from closing.
    std::erase_if(streams_, [&](const auto& other) {
      return other.first < number && other.second.broker == stream.broker;
    });
  }
  // A broker that has heard from a later term knows that this controller is deposed.
  if (!controller_ || Term(heartbeat.term()) > quorum_.term()) return;
  stream.position.update(LogIndex(heartbeat.metadata_index()), committed_.index,
                         world_.clock.now());

  if (!std::exchange(stream.follows_metadata, true) &&
      LogIndex(heartbeat.metadata_index()) < committed_.index) {
    pb::ToBroker notice;
    notice.set_snapshot_follows(true);
    send(stream, std::move(notice));
    send_metadata(stream, snapshot(), true);
  } else {
    send(stream, {});
  }
  controller_->on_heartbeat(heartbeat);
}

void ControllerHost::on_request(uint64_t number, const pb::ControllerRequest& request) {
  if (!controller_) return;  // The broker asks the next controller.
  const bool about_quorum = request.has_describe_quorum();
  controller_->on_request(request, [this, number, about_quorum](pb::ControllerReply reply) {
    if (about_quorum) describe_quorum(*reply.mutable_quorum());
    pb::ToBroker message;
    *message.mutable_reply() = std::move(reply);
    if (BrokerStream* stream = lookup(streams_, number)) send(*stream, std::move(message));
  });
}

void ControllerHost::describe_quorum(pb::QuorumState& state) const {
  const auto wall_millis = [&](std::optional<Instant> instant) -> int64_t {
    if (!instant) return -1;
    const auto ago = std::chrono::duration_cast<Millis>(world_.clock.now() - *instant);
    return (world_.clock.wall_time() - ago).time_since_epoch().count();
  };
  auto positions = quorum_.positions();
  for (const auto& [number, stream] : streams_) {
    if (stream.follows_metadata) positions.try_emplace(stream.broker, stream.position);
  }
  state.set_leader(settings_.id.value);
  state.set_term(quorum_.term().value);
  state.set_committed(committed_.index.value);
  for (const auto& [id, position] : positions) {
    auto& replica = settings_.voters.contains(id) ? *state.add_voters() : *state.add_observers();
    replica.set_id(id.value);
    replica.set_log_end(position.last.value);
    replica.set_heard_at(wall_millis(position.heard_at));
    replica.set_caught_up_at(wall_millis(position.caught_up_at));
  }
}

void ControllerHost::on_closed(uint64_t number) {
  if (controller_) controller_->on_stream_closed(streams_.at(number).broker);
  streams_.erase(number);
}

void ControllerHost::apply(LogIndex index, std::string_view entry) {
  const auto records = committed_.advance(index, entry, false);
  if (!records) return world_.halt(records.error().message);
  quorum_.bind(committed_.image.cluster_id());
  if (!controller_) return;
  // One that has fallen far behind dials again, and gets a snapshot instead.
  std::erase_if(streams_, [](const auto& stream) { return stream.second.channel.congested(); });
  for (auto& [number, stream] : streams_) {
    if (stream.follows_metadata) send_metadata(stream, entry, false);
  }
  controller_->on_committed(index);
}

void ControllerHost::restore(LogIndex index, std::string_view snapshot) {
  const auto records = committed_.advance(index, snapshot, true);
  if (!records) return world_.halt(records.error().message);
  quorum_.bind(committed_.image.cluster_id());
}

void ControllerHost::on_leading(Term /*term*/) {
  controller_.emplace(world_, settings_, committed_,
                      [this](std::string entry) { return quorum_.propose(std::move(entry)); });
  for (auto& [number, stream] : streams_) {
    stream.follows_metadata = false;
    send(stream, {});
  }
}

void ControllerHost::send(BrokerStream& stream, pb::ToBroker message) {
  message.set_term(quorum_.term().value);
  set_uuid(message.mutable_cluster(), quorum_.guard().cluster());
  message.set_controller(settings_.id.value);
  stream.channel.send(message);
}

void ControllerHost::send_metadata(BrokerStream& stream, std::string_view batch, bool snapshot) {
  pb::ToBroker message;
  pb::MetadataUpdate& update = *message.mutable_metadata();
  update.set_index(committed_.index.value);
  update.set_snapshot(snapshot);
  update.set_batch(std::string(batch));
  send(stream, std::move(message));
}

}  // namespace highwater
