#include "broker/api/handlers.h"

namespace highwater {
namespace {

using kafka::FetchRequest;
using kafka::FetchResponse;

constexpr int32_t kMaxFetchBytes = 55 << 20;
constexpr size_t kMaxFromMemory = 64 << 10;  // Beyond this, sendfile costs less than a copy.

// One look at all the partitions that a fetch names. It reads no records, only where they lie.
class FetchAttempt {
 public:
  FetchAttempt(const Services& services, Call& call, const FetchRequest& request)
      : services_(services), call_(call), request_(request) {
    for (const FetchRequest::Topic& topic : request.topics) {
      auto& results =
          response_.topics.emplace_back(FetchResponse::Topic{topic.name, topic.id}).partitions;
      for (const FetchRequest::Partition& partition : topic.partitions) {
        auto& result = results.emplace_back(FetchResponse::Partition{partition.index});
        const PartitionId id{topic.id, partition.index};
        report(result, locate(id, partition, result));
        if (result.error == ErrorCode::none) continue;
        result.current_leader = services.redirect(id, result.error, call, response_.node_endpoints);
        urgent_ = true;
      }
    }
  }

  bool worth_sending() const { return urgent_ || bytes_ >= request_.min_bytes; }

  void send() {
    for (const auto& [log, span] : spans_) log->mark_sent(span);
    for (const Transfer& served : served_) services_.world.events.on_served(served);
    call_.reply<FetchRequest>(response_);
  }

 private:
  Outcome<> locate(PartitionId id, const FetchRequest::Partition& partition,
                   FetchResponse::Partition& result) {
    if (call_.version() >= FetchRequest::kFirstWithTopicIds && !services_.image().topic(id.topic)) {
      return refuse(ErrorCode::unknown_topic_id);
    }
    const auto leader = services_.leader(id, partition.current_leader_epoch);
    TRY(leader);
    storage::Log& log = (*leader)->log();
    if (log.settings().compression == CompressionType::zstd &&
        call_.version() < FetchRequest::kFirstWithZstd) {
      return refuse(ErrorCode::unsupported_compression_type);
    }
    // Past the high watermark is not out of range: the last leader's may have been higher.
    const Offset from = partition.fetch_offset;
    if (from < log.start() || from > log.end()) return refuse(ErrorCode::offset_out_of_range);

    result.high_watermark = log.high_watermark();
    result.last_stable_offset = log.last_stable_offset();
    result.log_start_offset = log.start();
    const bool committed_only = request_.isolation_level == kafka::IsolationLevel::read_committed;
    if (committed_only) result.aborted_transactions.emplace();
    const Offset limit = committed_only ? result.last_stable_offset : result.high_watermark;
    if (from >= limit) return {};

    const size_t room = std::max<int64_t>(
        0, std::min<int64_t>(partition.max_bytes,
                             std::min(request_.max_bytes, kMaxFetchBytes) - bytes_));
    const Chain recent = (*leader)->tail().read_all(from, limit, std::min(room, kMaxFromMemory));
    if (!recent.empty()) {
      result.records.assign(recent.pieces().begin(), recent.pieces().end());
      note_records(id, **leader, {from, limit}, recent.size(), result);
      return {};
    }

    // The first batch goes out whatever its size, or a consumer could be stuck on it for ever.
    const auto span = log.locate(log.skip_empty(from, limit), limit, room, bytes_ == 0);
    if (!span) return refuse(ErrorCode::kafka_storage_error);
    if (span->end < limit) urgent_ = true;  // Waiting would not make it any longer.
    if (span->range.length == 0) return {};
    result.records = {span->range};
    note_records(id, **leader, {from, span->end}, span->range.length, result);
    spans_.emplace_back(&log, *span);
    return {};
  }

  void note_records(PartitionId id, const Leader& leader, storage::OffsetRange offsets,
                    size_t bytes, FetchResponse::Partition& result) {
    bytes_ += static_cast<int64_t>(bytes);
    if (services_.world.events.on_served) {
      served_.push_back({call_.connection, call_.header().correlation_id, id, leader.epoch(),
                         offsets.base, offsets.end});
    }
    if (!result.aborted_transactions) return;
    for (const auto& aborted : leader.log().aborted_between(offsets.base, offsets.end)) {
      result.aborted_transactions->push_back({aborted.producer_id, aborted.first_offset});
    }
  }

  const Services& services_;
  Call& call_;
  const FetchRequest& request_;
  FetchResponse response_;
  std::vector<std::pair<storage::Log*, storage::Span>> spans_;
  std::vector<Transfer> served_;
  int64_t bytes_ = 0;
  bool urgent_ = false;
};

}  // namespace

void handle(Services& services, Call& call, FetchRequest request) {
  // No session is ever granted, so none can be continued.
  if (request.session_epoch > 0) {
    return call.reply<FetchRequest>({.error = ErrorCode::fetch_session_id_not_found});
  }
  std::vector<PartitionId> watched;
  for (FetchRequest::Topic& topic : request.topics) {
    if (call.version() < FetchRequest::kFirstWithTopicIds)
      topic.id = services.resolve(topic.name, {}).topic;
    for (const auto& partition : topic.partitions) watched.push_back({topic.id, partition.index});
  }
  const Duration wait = watched.empty() ? 0ms : request.max_wait;
  call.attempt(services.waits, std::move(watched), wait,
               [&services, &call, request = std::move(request)](bool last) {
                 FetchAttempt attempt(services, call, request);
                 if (last || attempt.worth_sending()) attempt.send();
               });
}

}  // namespace highwater
