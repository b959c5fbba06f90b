#include "broker/replication/streams/follower_stream.h"

#include "base/lookup.h"
#include "broker/replication/replica_manager.h"
#include "proto/convert.h"

namespace highwater {

// A high watermark goes with its partition's next records or, after half this time, with those of
// any partition. It is sent alone only if no records come this soon.
constexpr Duration kHighWatermarkDelay = 10ms;
constexpr Duration kListenDelay = 10ms;

FollowerStream::FollowerStream(World& world, const NodeSettings& settings, ClusterGuard& guard,
                               ReplicaManager& replicas, std::unique_ptr<PeerStream> stream,
                               std::function<void()> on_closed)
    : world_(world),
      settings_(settings),
      guard_(guard),
      replicas_(replicas),
      channel_(std::move(stream),
               {.on_message = [this](auto& request, const Chain&) { on_request(request); },
                .on_closed = std::move(on_closed)}) {}

bool FollowerStream::hears(NodeId follower, PartitionId id) const {
  return follower == follower_ && fetches_.contains(id) &&
         last_heard_ > world_.clock.now() - settings_.session_timeout;
}

void FollowerStream::on_request(const pb::ReplicaFetchRequest& request) {
  if (guard_.refuses("follower", NodeId(request.replica_id()), to_uuid(request.cluster()))) return;
  follower_ = NodeId(request.replica_id());
  last_heard_ = world_.clock.now();
  keep_alive_due_ =
      request.partitions().empty() || last_heard_ - last_sent_ > settings_.session_timeout / 4;
  for (const pb::PartitionFetch& partition : request.partitions()) {
    const PartitionId id = partition_of(partition);
    Fetch& fetch = fetches_[id];
    just_acknowledged_ |= fetch.bytes_in_flight > 0;
    set_bytes_in_flight(fetch, 0);
    if (partition.correlation_id() == 0) {
      fetches_.erase(id);
      continue;
    }
    fetch.correlation_id = partition.correlation_id();
    fetch.request = {.replica_id = follower_,
                     .broker_epoch = BrokerEpoch(request.broker_epoch()),
                     .current_leader_epoch = LeaderEpoch(partition.current_leader_epoch()),
                     .fetch_offset = Offset(partition.fetch_offset()),
                     .last_fetched_epoch = LeaderEpoch(partition.last_fetched_epoch()),
                     .log_start_offset = Offset(partition.log_start_offset()),
                     .stays_out_of_isr = partition.stays_out_of_isr()};
    fetch.cleaned_offset = Offset(partition.cleaned_offset());
    fetch.delivered = false;
    if (fetch.state == FetchState::answered) fetch.state = FetchState::waiting;
    deliver(id, fetch);
    wake_fetch(id);
  }
  for (const PartitionId id : std::exchange(unreadable_, {})) wake_fetch(id);
  responder_.request();
}

// Finds the leader that the fetch is meant for, and hands it the fetch unless it has had it.
HostedLeader* FollowerStream::deliver(PartitionId id, Fetch& fetch) {
  HostedLeader* leading = replicas_.leader_for_follower(id, fetch.request.current_leader_epoch);
  if (!leading || fetch.delivered) return leading;
  fetch.delivered = true;
  if (!leading->leader.diverging_epoch(fetch.request)) {
    leading->cleaned_offsets.on_fetch(fetch.request, fetch.cleaned_offset);
  }
  replicas_.apply(*leading, leading->leader.on_fetch(fetch.request));
  return leading;
}

void FollowerStream::wake_fetch(PartitionId id) {
  Fetch* fetch = lookup(fetches_, id);
  if (!fetch || fetch->state != FetchState::waiting) return;
  fetch->state = FetchState::ready;
  ready_.push_back(id);
  responder_.request();
}

// At the end of a turn, one response carries all the partitions that are ready.
void FollowerStream::respond() {
  while (!ready_.empty() &&
         std::cmp_less(bytes_in_flight_, settings_.replica_fetch_response_max_bytes)) {
    const PartitionId id = ready_.front();
    ready_.pop_front();
    Fetch* fetch = lookup(fetches_, id);
    if (!fetch || fetch->state != FetchState::ready) continue;
    fetch->state = FetchState::waiting;
    if (HostedLeader* leading = deliver(id, *fetch)) answer(id, *fetch, *leading);
  }
  const bool overdue = world_.clock.now() - offsets_due_since_ > kHighWatermarkDelay / 2;
  if (overdue && !response_.partitions().empty()) add_high_watermarks();
  const bool just_acknowledged = std::exchange(just_acknowledged_, false);
  if (std::exchange(keep_alive_due_, false) || !response_.partitions().empty()) {
    channel_.pause_reading(false);
    listen_timer_.cancel();
    last_sent_ = world_.clock.now();
    response_.set_wall_time(world_.clock.wall_time().time_since_epoch().count());
    channel_.send(response_, std::exchange(response_records_, {}));
    response_.Clear();
  } else if (just_acknowledged && bytes_in_flight_ == 0) {
    // To read again, gRPC sends the follower a window update, which alone costs as much as a
    // response. No acknowledgement is due now, so reading waits briefly for a response to carry it.
    // It does not wait after other requests, of which thousands may be queued for new partitions.
    channel_.pause_reading(true);
    listen_timer_.start(kListenDelay, [this] { channel_.pause_reading(false); });
  }
}

void FollowerStream::answer(PartitionId id, Fetch& fetch, HostedLeader& leading) {
  using enum FetchDecision::Action;
  const storage::Log& log = leading.leader.log();
  const auto [action, diverging_epoch] = leading.leader.answer_fetch(fetch.request);
  if (action == wait) return send_high_watermark(id);
  if (action == truncate) {
    auto& diverging = *add_partition(id, fetch, log).mutable_diverging_epoch();
    diverging.set_epoch(diverging_epoch.epoch.value);
    diverging.set_end_offset(diverging_epoch.end.value);
  } else if (action == restart_at_log_start) {
    storage::LogOrigin origin = log.origin();
    auto& restart = *add_partition(id, fetch, log).mutable_restart_at();
    restart.set_offset(origin.offset.value);
    restart.set_snapshot(std::move(origin.snapshot));
  } else {
    const auto cached = leading.tail.read(fetch.request.fetch_offset, log.log_end_offset(),
                                          settings_.replica_fetch_max_bytes);
    if (cached.batches.empty()) return read_from_disk(id, fetch, leading.leader);
    add_records(id, fetch, log, cached.batches);
  }
  fetch.state = FetchState::answered;
}

void FollowerStream::read_from_disk(PartitionId id, Fetch& fetch, const Leader& leader) {
  storage::Log& log = leader.log();
  const storage::ReadRequest request{fetch.request.fetch_offset, log.written_end(),
                                     static_cast<size_t>(settings_.replica_fetch_max_bytes)};
  if (request.from >= request.limit) return;  // It is woken once more is written.
  fetch.state = FetchState::answered;
  set_bytes_in_flight(fetch, log.estimate(request).bytes);
  auto on_read = [this, id, correlation_id = fetch.correlation_id,
                  epoch = leader.epoch()](const Result<storage::Records>& records) {
    Fetch* asked = lookup(fetches_, id);
    if (!asked || asked->correlation_id != correlation_id) return;
    responder_.request();
    const HostedLeader* still = replicas_.leader_for_follower(id, epoch);
    if (still && still->leader.epoch() == epoch && records && records->size() > 0) {
      return add_records(id, *asked, still->leader.log(), Chain(records->bytes));
    }
    asked->state = FetchState::waiting;
    set_bytes_in_flight(*asked, 0);
    unreadable_.insert(id);
  };
  log.read(request, lifetime_.guard(std::move(on_read)));
}

void FollowerStream::send_high_watermark(PartitionId id) {
  if (!fetches_.contains(id)) return;
  offsets_due_.insert(id);
  if (offsets_timer_.running()) return;
  offsets_due_since_ = world_.clock.now();
  offsets_timer_.start(kHighWatermarkDelay, [this] {
    add_high_watermarks();
    responder_.request();
  });
}

void FollowerStream::add_high_watermarks() {
  offsets_timer_.cancel();
  for (const PartitionId id : std::exchange(offsets_due_, {})) {
    Fetch* fetch = lookup(fetches_, id);
    if (!fetch || fetch->state != FetchState::waiting) continue;
    const HostedLeader* leading = deliver(id, *fetch);
    // A follower whose log diverges would take its own, different records to be committed.
    if (!leading || leading->leader.diverging_epoch(fetch->request)) continue;
    const storage::Log& log = leading->leader.log();
    if (log.high_watermark() != fetch->high_watermark_sent ||
        log.cleaned_everywhere() != fetch->cleaned_everywhere_sent ||
        log.log_start_offset() > fetch->request.log_start_offset) {
      add_partition(id, *fetch, log);
    }
  }
}

pb::PartitionData& FollowerStream::add_partition(PartitionId id, Fetch& fetch,
                                                 const storage::Log& log) {
  fetch.high_watermark_sent = log.high_watermark();
  fetch.cleaned_everywhere_sent = log.cleaned_everywhere();
  pb::PartitionData& partition = *response_.add_partitions();
  set_partition(partition, id);
  partition.set_correlation_id(fetch.correlation_id);
  partition.set_high_watermark(log.high_watermark().value);
  partition.set_log_start_offset(log.log_start_offset().value);
  partition.set_cleaned_everywhere(log.cleaned_everywhere().value);
  return partition;
}

void FollowerStream::add_records(PartitionId id, Fetch& fetch, const storage::Log& log,
                                 const Chain& records) {
  add_partition(id, fetch, log).set_record_bytes(records.size());
  response_records_.append(records);
  set_bytes_in_flight(fetch, records.size());
}

void FollowerStream::set_bytes_in_flight(Fetch& fetch, size_t bytes) {
  bytes_in_flight_ += bytes - std::exchange(fetch.bytes_in_flight, bytes);
}

}  // namespace highwater
