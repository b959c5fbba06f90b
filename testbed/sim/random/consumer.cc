#include "testbed/sim/random/consumer.h"

namespace highwater::sim {

using kafka::ListOffsetsRequest;

Consumer::Consumer(SimCluster& cluster, PartitionName name, uint64_t seed)
    : PartitionClient(cluster, std::move(name), seed),
      think_time_(draw_scale(random_, 20ms, 300ms)),
      max_bytes_(one_of(random_, {2000, 1 << 20})),
      pace_(client_->clock()) {}

void Consumer::read_to_the_end() {
  rereads_ = false;
  position_ = kNoOffset;
  think_time_ = 1ms;
  start_over();
}

void Consumer::next_request() {
  pace_.start(random_.between(0us, 2 * think_time_), attempt_.guard([this] {
    if (std::exchange(reading_, id_) != id_ || (rereads_ && random_.percent(1)))
      position_ = kNoOffset;
    if (!position_.valid()) return list_offset(ListOffsetsRequest::kEarliest);
    random_.percent(15) ? list_offset(ListOffsetsRequest::kLatest) : fetch();
  }));
}

void Consumer::list_offset(WallTime which) {
  auto on_reply = [this, which, floor = cluster_.checker.latest_offset(id_)](const auto& response) {
    if (!response || only_partition(*response).error != ErrorCode::none) return start_over();
    const Offset offset = only_partition(*response).offset;
    if (which == ListOffsetsRequest::kEarliest) {
      position_ = offset;
    } else if (!cluster_.checker.was_recreated(name_.topic)) {  // Else: the end of which topic?
      cluster_.checker.on_latest_offset(id_, leader_, epoch_, floor, offset);
    }
    next_request();
  };
  client_->send(leader_, offset_request(name_, epoch_, which), request_timeout_,
                attempt_.guard(on_reply));
}

void Consumer::fetch() {
  const auto wait = std::chrono::ceil<Millis>(request_timeout_ / 2);
  auto on_reply = [this](const auto& response) {
    if (!response) return start_over();
    const auto& reply = only_partition(*response);
    if (reply.error == ErrorCode::offset_out_of_range) position_ = kNoOffset;
    if (reply.error != ErrorCode::none || !consume(kafka::gather(reply.records).value()))
      return start_over();
    next_request();
  };
  client_->send(leader_, fetch_request(id_, epoch_, position_, wait, max_bytes_), request_timeout_,
                attempt_.guard(on_reply));
}

bool Consumer::consume(const Bytes& records) {
  cluster_.checker.on_served(id_, leader_, records);
  const auto batches = kafka::split_batches(records);
  if (!batches) return false;
  for (const kafka::Batch& batch : *batches) {
    if (position_ < batch.header.base_offset || position_ >= batch.header.end_offset())
      return false;
    position_ = batch.header.end_offset();
  }
  return true;
}

}  // namespace highwater::sim
