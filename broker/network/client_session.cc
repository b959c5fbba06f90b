#include "broker/network/client_session.h"

#include "broker/api/handlers.h"
#include "broker/network/clients.h"

namespace highwater {
namespace {

constexpr int16_t kProduce = kafka::ProduceRequest::kApi.key;
constexpr size_t kMaxCallsInFlight = 256;
constexpr size_t kMaxBytesInFlight = 4 << 20;
constexpr size_t kMaxUnsentReplyBytes = 1 << 20;

}  // namespace

void report_dropped(const Events& events, const Connection& connection, std::string_view cause) {
  const std::string host = connection.remote_host();
  events.emit(EventKind::connection_dropped, "closes a client's connection{}: {}",
              host.empty() ? "" : " from " + host, cause);
}

ClientSession::ClientSession(Clients& clients, uint64_t number, const std::string& listener,
                             std::unique_ptr<Connection> connection)
    : clients_(clients),
      number_(number),
      services_(clients.services_),
      listener_(listener),
      connection_(std::move(connection)),
      pump_(services_.world.clock, [this] { pump(); }),
      active_at_(now()),
      idleness_(services_.world.clock) {
  ++clients_.metrics_.connections;
  connection_->start(*this);
  if (const Millis limit = services_.settings.limits.idle_time; limit > 0ms)
    watch_for_idleness(limit);
}

ClientSession::~ClientSession() {
  --clients_.metrics_.connections;
  clients_.metrics_.held_bytes -= held_bytes_;
}

void ClientSession::end() { clients_.sessions_.erase(clients_.sessions_.find(number_)); }

void ClientSession::on_message(Bytes frame) {
  buffered_bytes_ = 0;  // They have become this frame.
  unstarted_.push_back(std::move(frame));
  pump();
}

void ClientSession::on_drained() {
  if (!unstarted_.empty()) pump_.request();
}

// A producer with acks=0 may hang up as soon as it has sent its last write, which must still count.
void ClientSession::on_closed(std::string_view /*reason*/) {
  hung_up_ = true;
  pump();
}

void ClientSession::pump() {
  if (const auto progress = make_progress(); !progress) {
    report_dropped(services_.world.events, *connection_, progress.error().message);
    return end();
  }
  if (hung_up_) {
    if (unappended_.empty()) end();
    return;
  }
  const bool must_pause = !unstarted_.empty() || write_is_held();
  if (paused_ != must_pause) connection_->pause_reading(paused_ = must_pause);
  update_held_bytes();
}

bool ClientSession::write_is_held() const {
  return !unappended_.empty() && unappended_.front()->stage() == Call::Stage::waiting;
}

void ClientSession::advance_writes() {
  for (; !unappended_.empty(); unappended_.pop_front()) {
    InFlightCall& call = *unappended_.front();
    if (call.stage() == Call::Stage::validated) {
      const Instant began = now();
      std::exchange(call.proceed, nullptr)();
      last_cost_ = clients_.time_share_.charge(began);
    }
    // Nothing may be stored after a write that failed without a reply.
    if (call.stage() != Call::Stage::taken_effect || call.closing) return;
    unappended_bytes_ -= call.request_bytes;
  }
}

Result<> ClientSession::make_progress() {
  while (true) {
    advance_writes();
    for (; !calls_.empty() && calls_.front().finished; calls_.pop_front()) {
      InFlightCall& call = calls_.front();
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

void ClientSession::reply(InFlightCall& call) {
  charge_for_reply(call);
  bytes_in_flight_ -= call.request_bytes;
  ApiMetrics& metrics = clients_.metrics_.requests[call.header().api_key];
  metrics.latency.add(now() - call.began);
  if (call.first_error != ErrorCode::none) ++metrics.errors[call.first_error];
  if (!call.frame || hung_up_) return;
  metrics.response_bytes += kafka::total_size(*call.frame);
  connection_->send(std::move(*call.frame));
}

bool ClientSession::may_start(const kafka::RequestHeader& header) const {
  if (connection_->unsent_bytes() > kMaxUnsentReplyBytes) return false;
  if (calls_.empty()) return true;
  const Call& last = calls_.back();
  return header.api_key == kProduce && last.header().api_key == kProduce && !last.closing &&
         last.stage() != Call::Stage::validating_on_worker && !write_is_held() &&
         calls_.size() < kMaxCallsInFlight && bytes_in_flight_ < kMaxBytesInFlight;
}

Result<> ClientSession::start(kafka::RequestHeader header, const Bytes& frame) {
  const int16_t key = header.api_key;
  InFlightCall& call =
      calls_.emplace_back(std::move(header), listener_, services_.purgatory, pump_);
  call.connection = connection_.get();
  call.began = now();
  call.request_bytes = frame.size();
  bytes_in_flight_ += frame.size();
  // A client that is newer than this broker must still be able to learn what it serves.
  if (constexpr kafka::Api kVersions = kafka::ApiVersionsRequest::kApi;
      key == kVersions.key && call.version() > kVersions.newest) {
    clients_.metrics_.count_request(key, frame.size());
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
  clients_.metrics_.count_request(key, frame.size());
  if (call.stage() != Call::Stage::taken_effect) {
    unappended_.push_back(&call);
    unappended_bytes_ += call.request_bytes;
  }
  charge_for_start(call, wire.array_bytes(), key == kProduce ? 0 : frame.size());
  return started;
}

}  // namespace highwater
