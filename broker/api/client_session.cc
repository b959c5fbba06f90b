#include "broker/api/client_session.h"

#include "broker/api/handlers.h"

namespace highwater {
namespace {

constexpr int16_t kProduce = kafka::ProduceRequest::kApi.key;
constexpr size_t kMaxCallsInFlight = 256;
constexpr size_t kMaxUnsentReplyBytes = 1 << 20;

}  // namespace

void report_dropped(const Events& events, const Connection& connection, std::string_view cause) {
  const std::string host = connection.remote_host();
  events.emit(EventKind::connection_dropped, "closes a client's connection{}: {}",
              host.empty() ? "" : " from " + host, cause);
}

ClientSession::ClientSession(Services& services, const std::string& listener,
                             std::unique_ptr<Connection> connection, std::function<void()> on_ended,
                             std::function<void()> on_grown)
    : services_(services),
      listener_(listener),
      connection_(std::move(connection)),
      on_ended_(std::move(on_ended)),
      on_grown_(std::move(on_grown)),
      pump_(services.world.clock, [this] { pump(); }),
      active_at_(now()),
      idleness_(services.world.clock) {
  ++services_.tally.connections;
  connection_->start(*this);
  if (const Millis limit = services_.settings.limits.idle_time; limit > 0ms)
    watch_for_idleness(limit);
}

ClientSession::~ClientSession() {
  --services_.tally.connections;
  services_.tally.held_bytes -= held_bytes_;
}

void ClientSession::on_message(Bytes frame) {
  buffered_bytes_ = 0;  // They have become this frame.
  unstarted_.push_back(std::move(frame));
  pump();
}

void ClientSession::pump() {
  if (const auto progress = make_progress(); !progress) {
    report_dropped(services_.world.events, *connection_, progress.error().message);
    return on_closed(progress.error().message);
  }
  if (paused_ == unstarted_.empty()) connection_->pause_reading(paused_ = !paused_);
  weigh();
}

Result<> ClientSession::make_progress() {
  while (true) {
    for (; !calls_.empty() && calls_.front().finished; calls_.pop_front()) {
      Call& call = calls_.front();
      if (call.closing) return fail("{}", *call.closing);
      reply(call);
    }
    if (unstarted_.empty()) return {};
    auto header = kafka::read_request_header(unstarted_.front());
    TRY(header);
    if (!may_start(*header) || !has_turn(header->api_key == kProduce)) return {};
    TRY(start(std::move(*header), unstarted_.front()));
    unstarted_.pop_front();
  }
}

void ClientSession::reply(Call& call) {
  charge_for_reply(call);
  RequestTally& tally = services_.tally.requests[call.header().api_key];
  tally.latency.add(now() - call.began);
  if (call.first_error != ErrorCode::none) ++tally.errors[call.first_error];
  if (!call.frame) return;
  tally.response_bytes += kafka::total_size(*call.frame);
  connection_->send(std::move(*call.frame));
}

bool ClientSession::may_start(const kafka::RequestHeader& header) const {
  if (connection_->unsent_bytes() > kMaxUnsentReplyBytes) return false;
  if (calls_.empty()) return true;
  return header.api_key == kProduce && calls_.back().header().api_key == kProduce &&
         !calls_.back().closing && !calls_.back().being_admitted &&
         calls_.size() < kMaxCallsInFlight;
}

Result<> ClientSession::start(kafka::RequestHeader header, const Bytes& frame) {
  const int16_t key = header.api_key;
  Call& call = calls_.emplace_back(std::move(header), listener_, pump_);
  call.connection = connection_.get();
  call.began = now();
  // A client that is newer than this broker must still be able to learn what it serves.
  if (constexpr kafka::Api kVersions = kafka::ApiVersionsRequest::kApi;
      key == kVersions.key && call.version() > kVersions.newest) {
    services_.tally.count_request(key, frame.size());
    handle(services_, call, kafka::ApiVersionsRequest{});
    return {};
  }
  Result<> started;
  kafka::WireReader wire(frame);
  const bool served =
      kafka::ServedRequests::visit(key, [&]<class Request>(std::type_identity<Request>) {
        if (auto request = kafka::read_request<Request>(wire)) {
          handle(services_, call, std::move(*request));
        } else {
          started = std::unexpected(request.error());
        }
      });
  if (!served) return fail("no request has the key {}", key);
  services_.tally.count_request(key, frame.size());
  const bool keeps_frame = key != kProduce || call.being_admitted;
  charge_for_start(call, wire.array_bytes(), keeps_frame ? frame.size() : 0);
  return started;
}

}  // namespace highwater
