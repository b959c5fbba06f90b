#include "broker/api/handlers.h"

namespace highwater {
namespace {

using kafka::FetchRequest;
using kafka::FetchResponse;

constexpr int32_t kMaxFetchBytes = 55 << 20;

// One look at all the partitions that a fetch names. It reads nothing until it is worth sending.
class FetchAttempt : public std::enable_shared_from_this<FetchAttempt> {
 public:
  FetchAttempt(const Services& services, Call& call, const FetchRequest& request)
      : services_(services),
        call_(call),
        min_bytes_(request.min_bytes),
        max_bytes_(std::clamp(request.max_bytes, 0, kMaxFetchBytes)),
        read_committed_(request.isolation_level == kafka::IsolationLevel::read_committed) {
    for (const FetchRequest::Topic& topic : request.topics) {
      auto& results =
          response_.topics.emplace_back(FetchResponse::Topic{topic.name, topic.id}).partitions;
      results.reserve(topic.partitions.size());  // Parts point into it.
      for (const FetchRequest::Partition& partition : topic.partitions) {
        auto& result = results.emplace_back(FetchResponse::Partition{partition.index});
        const PartitionId id{topic.id, partition.index};
        if (const auto planned = plan(id, partition, result); !planned) {
          refuse_partition(id, planned.error(), result);
          urgent_ = true;
        }
      }
    }
  }

  bool worth_sending() const { return urgent_ || std::cmp_greater_equal(bytes_, min_bytes_); }

  void send() {
    for (Part& part : parts_) {
      if (part.records.empty()) read(part);
    }
    if (reads_ == 0) reply();
  }

 private:
  // A partition that has records for the consumer.
  struct Part {
    PartitionId id;
    LeaderEpoch epoch;
    storage::Log* log;  // Only for the event in which the attempt was made.
    FetchResponse::Partition* result;
    storage::ReadRequest request;
    Frame records;
    Offset end;
    std::vector<storage::AbortedTransaction> aborted;
  };

  ApiResult<> plan(PartitionId id, const FetchRequest::Partition& partition,
                   FetchResponse::Partition& result) {
    if (call_.version() >= FetchRequest::kFirstWithTopicIds && !services_.image().topic(id.topic)) {
      return refuse(ErrorCode::unknown_topic_id);
    }
    const auto leader = services_.leader(id, partition.current_leader_epoch);
    TRY(leader);
    storage::Log& log = (*leader)->log();
    // Past the high watermark is not out of range: the last leader's may have been higher.
    const Offset from = partition.fetch_offset;
    if (from < log.log_start_offset() || from > log.log_end_offset())
      return refuse(ErrorCode::offset_out_of_range);

    result.high_watermark = log.high_watermark();
    result.last_stable_offset = log.last_stable_offset();
    result.log_start_offset = log.log_start_offset();
    if (read_committed_) result.aborted_transactions.emplace();
    const Offset limit = read_committed_ ? result.last_stable_offset : result.high_watermark;
    if (from >= limit) return {};

    const size_t room = std::min<size_t>(std::max(partition.max_bytes, 0),
                                         max_bytes_ - std::min(bytes_, max_bytes_));
    // The first batch goes out whatever its size, or a consumer could be stuck on it for ever.
    Part part{id, (*leader)->epoch(), &log, &result, {from, limit, room, parts_.empty(), true}};
    const auto [recent, end] = services_.replicas->hosted(**leader).tail.read(from, limit, room);
    if (end == limit && recent.size() <= room) {
      part.records.assign(recent.pieces().begin(), recent.pieces().end());
      part.end = limit;
      if (read_committed_) part.aborted = log.aborted_between(from, limit);
      bytes_ += recent.size();
    } else {
      const auto estimate = log.estimate(part.request);
      if (!estimate.reaches_limit) urgent_ = true;  // Waiting would not make it any longer.
      if (room < kafka::BatchHeader::kSize && !parts_.empty()) return {};
      bytes_ += estimate.bytes;
    }
    parts_.push_back(std::move(part));
    return {};
  }

  void read(Part& part) {
    ++reads_;
    auto on_read = [self = shared_from_this(), &part](Result<storage::Records> records) {
      records ? take(part, std::move(*records)) : self->explain_failure(part);
      if (--self->reads_ == 0) self->reply();
    };
    part.log->read(part.request, call_.lifetime.guard(std::move(on_read)));
  }

  static void take(Part& part, storage::Records records) {
    if (records.range.length > 0) part.records.emplace_back(std::move(records.range));
    if (!records.bytes.empty()) part.records.emplace_back(std::move(records.bytes));
    part.end = records.end;
    part.aborted = std::move(records.aborted);
  }

  void explain_failure(const Part& part) {
    const auto leader = services_.same_leader(part.id, part.epoch);
    if (!leader) return refuse_partition(part.id, leader.error(), *part.result);
    const bool deleted = part.request.from < (*leader)->log().log_start_offset();
    part.result->error = deleted ? ErrorCode::offset_out_of_range : ErrorCode::kafka_storage_error;
  }

  void refuse_partition(PartitionId id, const ApiError& refusal, FetchResponse::Partition& result) {
    report(result, refusal);
    if (call_.version() < FetchRequest::kFirstWithEndpoints) return;
    result.current_leader = services_.redirect(id, refusal.code, call_, response_.node_endpoints);
  }

  void reply() {
    size_t total = 0;
    for (Part& part : parts_) {
      const size_t size = kafka::total_size(part.records);
      // The first batch may have turned out larger than its share.
      if (size == 0 || (total > 0 && total + size > max_bytes_)) continue;
      total += size;
      part.result->records = std::move(part.records);
      if (auto& told = part.result->aborted_transactions) {
        for (const auto& aborted : part.aborted) {
          told->push_back({aborted.producer_id, aborted.first_offset});
        }
      }
      if (const auto& on_served = services_.world.events.on_served) {
        on_served({call_.connection, call_.header().correlation_id, part.id, part.epoch,
                   part.request.from, part.end});
      }
    }
    call_.reply<FetchRequest>(response_);
  }

  const Services& services_;
  Call& call_;
  const int32_t min_bytes_;
  const size_t max_bytes_;
  const bool read_committed_;
  FetchResponse response_;
  std::vector<Part> parts_;
  size_t bytes_ = 0;  // As far as the index can tell.
  size_t reads_ = 0;  // That are on their way.
  bool urgent_ = false;
};

}  // namespace

void handle(Services& services, Call& call, FetchRequest request) {
  // No fetch session (KIP-227) is ever granted, so none can be continued.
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
  auto try_complete = [&services, &call, request = std::move(request)](Timeout timeout) {
    const auto attempt = std::make_shared<FetchAttempt>(services, call, request);
    if (timeout == Timeout::pending && !attempt->worth_sending()) return false;
    attempt->send();
    return true;
  };
  call.delayed.try_now(std::move(watched), wait, std::move(try_complete));
}

}  // namespace highwater
