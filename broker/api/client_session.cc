#include "broker/api/client_session.h"

#include "broker/api/handlers.h"

namespace highwater {
namespace {

constexpr size_t kMaxCallsInFlight = 256;
constexpr size_t kMaxUnsentReplyBytes = 1 << 20;

}  // namespace

ClientSession::ClientSession(Services& services, const std::string& listener,
                             std::unique_ptr<Connection> connection, std::function<void()> on_ended)
    : services_(services),
      listener_(listener),
      connection_(std::move(connection)),
      on_ended_(std::move(on_ended)),
      pump_(services.world.clock, [this] { pump(); }) {
  connection_->start(*this);
}

void ClientSession::on_message(Bytes frame) {
  unstarted_.push_back(std::move(frame));
  pump();
}

void ClientSession::pump() {
  if (const auto progress = make_progress(); !progress) {
    services_.world.events.emit(EventKind::connection_dropped, "closes a client's connection: {}",
                                progress.error().message);
    return on_closed(progress.error().message);
  }
  if (paused_ == unstarted_.empty()) connection_->pause_reading(paused_ = !paused_);
}

Result<> ClientSession::make_progress() {
  while (true) {
    for (; !calls_.empty() && calls_.front().finished; calls_.pop_front()) {
      Call& call = calls_.front();
      if (call.closing) return fail("{}", *call.closing);
      count_reply(call);
      if (call.frame) connection_->send(std::move(*call.frame));
    }
    if (unstarted_.empty()) return {};
    auto header = kafka::read_request_header(unstarted_.front());
    TRY(header);
    if (!may_start(*header)) return {};
    TRY(start(std::move(*header), unstarted_.front()));
    unstarted_.pop_front();
  }
}

void ClientSession::count_reply(const Call& call) {
  RequestTally& tally = services_.tally.requests[call.header().api_key];
  tally.latency.add(services_.world.clock.now() - call.began);
  if (call.frame) tally.response_bytes += kafka::total_size(*call.frame);
  if (call.first_error != ErrorCode::none) ++tally.errors[call.first_error];
}

bool ClientSession::may_start(const kafka::RequestHeader& header) const {
  if (connection_->unsent_bytes() > kMaxUnsentReplyBytes) return false;
  if (calls_.empty()) return true;
  constexpr int16_t kProduce = kafka::ProduceRequest::kApi.key;
  return header.api_key == kProduce && calls_.back().header().api_key == kProduce &&
         !calls_.back().closing && !calls_.back().being_admitted &&
         calls_.size() < kMaxCallsInFlight;
}

Result<> ClientSession::start(kafka::RequestHeader header, const Bytes& frame) {
  const int16_t key = header.api_key;
  Call& call = calls_.emplace_back(std::move(header), listener_, pump_);
  call.connection = connection_.get();
  call.began = services_.world.clock.now();
  // A client that is newer than this broker must still be able to learn what it serves.
  if (constexpr kafka::Api kVersions = kafka::ApiVersionsRequest::kApi;
      key == kVersions.key && call.version() > kVersions.newest) {
    services_.tally.count_request(key, frame.size());
    handle(services_, call, kafka::ApiVersionsRequest{});
    return {};
  }
  Result<> started;
  const bool served =
      kafka::ServedRequests::visit(key, [&]<class Request>(std::type_identity<Request>) {
        if (auto request = kafka::decode_request<Request>(frame)) {
          handle(services_, call, std::move(*request));
        } else {
          started = std::unexpected(request.error());
        }
      });
  if (!served) return fail("no request has the key {}", key);
  services_.tally.count_request(key, frame.size());
  return started;
}

}  // namespace highwater
