#pragma once

// A leader's end of one follower's stream. It is only transport: Leader::on_fetch and
// Leader::answer_fetch decide what a fetch means.
//
// It keeps each partition's latest fetch until there is a response, and responds once. It looks
// only at partitions that were woken, so idle ones cost nothing. A fetch for an epoch in which this
// broker does not lead just waits: one of the two is behind on metadata, and will catch up.

#include <deque>
#include <map>
#include <set>

#include "base/world/turn.h"
#include "broker/replication/streams/hosted_leader.h"
#include "broker/rpc/channel.h"
#include "broker/rpc/cluster_guard.h"
#include "proto/replication.pb.h"

namespace highwater {

class ReplicaManager;

class FollowerStream {
 public:
  FollowerStream(World& world, const NodeSettings& settings, ClusterGuard& guard,
                 ReplicaManager& replicas, std::unique_ptr<PeerStream> stream,
                 std::function<void()> on_closed);

  void wake_fetch(PartitionId id);           // There may be a response to it now.
  void send_high_watermark(PartitionId id);  // And the other offsets, soon, if they have moved.

  // Whether that follower fetches the partition here, and has spoken within a session.
  bool hears(NodeId follower, PartitionId id) const;
  Instant last_heard() const { return last_heard_; }

 private:
  enum class FetchState { waiting, ready, answered };  // One that is ready is in `ready_`.

  struct Fetch {
    uint64_t correlation_id = 0;
    ReplicaFetch request;
    Offset cleaned_offset;
    FetchState state = FetchState::waiting;
    bool delivered = false;      // To Leader::on_fetch.
    size_t bytes_in_flight = 0;  // Of its response, until the follower fetches again.
    Offset high_watermark_sent;
    Offset cleaned_everywhere_sent{0};
  };

  void on_request(const pb::ReplicaFetchRequest& request);
  HostedLeader* deliver(PartitionId id, Fetch& fetch);
  void respond();
  void answer(PartitionId id, Fetch& fetch, HostedLeader& leading);
  void read_from_disk(PartitionId id, Fetch& fetch, const Leader& leader);
  void add_high_watermarks();
  pb::PartitionData& add_partition(PartitionId id, Fetch& fetch, const storage::Log& log);
  void add_records(PartitionId id, Fetch& fetch, const storage::Log& log, const Chain& records);
  void set_bytes_in_flight(Fetch& fetch, size_t bytes);

  World& world_;
  const NodeSettings& settings_;
  ClusterGuard& guard_;
  ReplicaManager& replicas_;
  Channel<pb::ReplicaFetchRequest, pb::ReplicaFetchResponse> channel_;
  NodeId follower_;
  Instant last_heard_ = world_.clock.now();
  Instant last_sent_;
  bool just_acknowledged_ = false;  // The follower acknowledged records in this turn.
  bool keep_alive_due_ = false;

  std::map<PartitionId, Fetch> fetches_;
  std::deque<PartitionId> ready_;
  size_t bytes_in_flight_ = 0;         // The sum over `fetches_`.
  std::set<PartitionId> unreadable_;   // These are tried again at the follower's next request.
  std::set<PartitionId> offsets_due_;  // Their high watermarks wait to be sent.
  Instant offsets_due_since_;

  pb::ReplicaFetchResponse response_;
  Chain response_records_;
  EndOfTurn responder_{world_.clock, [this] { respond(); }};
  Timer offsets_timer_{world_.clock};
  Timer listen_timer_{world_.clock};
  Lifetime lifetime_;
};

}  // namespace highwater
