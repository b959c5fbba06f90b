#include "broker/network/authenticator.h"

#include "broker/api/handlers.h"
#include "broker/network/clients.h"

namespace highwater {
namespace {

using kafka::ApiVersionsRequest;
using kafka::SaslAuthenticateRequest;
using kafka::SaslHandshakeRequest;

constexpr int kMaxUnauthenticatedFrames = 10;  // Enough to try every version of ApiVersions.
constexpr size_t kCopiesOfFrames = 4;          // In the SCRAM transcript, and in replies.
constexpr Duration kTimeForRefusalToLeave = 100ms;

std::string request_name(int16_t api_key) {
  std::string name = fmt::format("a request with the key {}", api_key);
  kafka::ServedRequests::visit(
      api_key, [&]<class Request>(std::type_identity<Request>) { name = Request::kApi.name; });
  return name;
}

}  // namespace

Authenticator::Authenticator(Clients& clients, uint64_t number, const Listener& listener,
                             const kafka::SaslAccounts* accounts,
                             std::unique_ptr<Connection> connection)
    : clients_(clients),
      services_(clients.services_),
      number_(number),
      listener_(listener),
      accounts_(accounts),
      connection_(std::move(connection)),
      host_(connection_->remote_host()),
      deadline_(services_.world.clock) {
  const NodeSecurityText& limits = services_.settings.security;
  ++clients_.metrics_.connections;
  connection_->limit_messages(limits.max_unauthenticated_bytes);
  connection_->start(*this);
  deadline_.start(limits.authentication_timeout, [this, &limits] {
    report_dropped(services_.world.events, *connection_,
                   fmt::format("it did not authenticate in connections.max.authentication.ms ({})",
                               limits.authentication_timeout.count()));
    end();
  });
}

Authenticator::~Authenticator() {
  --clients_.metrics_.connections;
  clients_.metrics_.held_bytes -= held_bytes_;
}

void Authenticator::end() {
  clients_.authenticators_.erase(clients_.authenticators_.find(number_));
}

void Authenticator::admit() {
  connection_->limit_messages(std::nullopt);
  clients_.begin_session(listener_, std::move(connection_), versions_request_);
  end();
}

void Authenticator::on_secured() {
  if (accounts_ == nullptr) admit();
}

// Many clients that reject a certificate send no alert. A check of the port sends nothing at all.
void Authenticator::on_closed(std::string_view /*reason*/) {
  if (began_tls_ && frames_ == 0) {
    report_dropped(services_.world.events, *connection_,
                   "it hung up in its TLS handshake, and may not trust the certificate");
  }
  end();
}

void Authenticator::on_buffered(size_t bytes) {
  began_tls_ = began_tls_ || (bytes > 0 && listener_.security.tls);
  const auto held = static_cast<int64_t>(bytes + kCopiesOfFrames * received_bytes_);
  clients_.metrics_.held_bytes += held - std::exchange(held_bytes_, held);
  clients_.keep_within_memory();
}

void Authenticator::on_refused(std::string_view reason) {
  report_refusal(reason);
  end();
}

void Authenticator::report_refusal(std::string_view cause) const {
  services_.world.events.emit(EventKind::authentication_failed,
                              "refuses a client{} on listener {}: {}",
                              host_.empty() ? "" : " from " + host_, listener_.name, cause);
}

void Authenticator::on_message(Bytes frame) {
  CHECK(accounts_ != nullptr);
  if (const auto served = serve(frame); !served) {
    report_refusal(served.error().message);
    connection_->pause_reading(true);
    return deadline_.start(kTimeForRefusalToLeave, [this] { end(); });
  }
  if (!sasl_ || !sasl_->authenticated()) return;
  services_.world.events.emit(EventKind::client_authenticated,
                              "admits the user {:?}{} on listener {}", sasl_->user(),
                              host_.empty() ? "" : " from " + host_, listener_.name);
  admit();
}

Result<> Authenticator::serve(const Bytes& frame) {
  const int32_t limit = services_.settings.security.max_unauthenticated_bytes;
  if (std::cmp_greater(frame.size(), limit)) {
    return fail("it sent {} bytes, but sasl.server.max.receive.size is {}", frame.size(), limit);
  }
  received_bytes_ += frame.size();
  ++frames_;
  if (frames_ > kMaxUnauthenticatedFrames) return fail("it keeps asking and never authenticates");
  if (sends_bare_messages_) {
    auto answer = sasl_->answer(frame.view());
    TRY(answer);
    connection_->send({Bytes(std::move(*answer))});
    return {};
  }
  const auto header = kafka::read_request_header(frame);
  TRY(header);
  const int16_t key = header->api_key;
  if (!sasl_ && key == ApiVersionsRequest::kApi.key) return tell_versions(*header, frame);
  if (!sasl_ && key == SaslHandshakeRequest::kApi.key) return choose_mechanism(*header, frame);
  if (sasl_ && key == SaslAuthenticateRequest::kApi.key) return authenticate(*header, frame);
  return fail("it sent {} before it had authenticated", request_name(key));
}

Result<> Authenticator::tell_versions(kafka::RequestHeader header, const Bytes& frame) {
  Result<ApiVersionsRequest> request;
  if (header.version <= ApiVersionsRequest::kApi.newest) {
    request = kafka::decode_request<ApiVersionsRequest>(frame);
  }
  TRY(request);
  versions_request_ = Bytes(std::string(frame.view()));
  EndOfTurn nobody_waits(services_.world.clock, [] {});
  Call call(std::move(header), listener_.name, services_.purgatory, nobody_waits);
  handle(services_, call, std::move(*request));
  connection_->send(std::move(call.frame.value()));
  return {};
}

Result<> Authenticator::choose_mechanism(const kafka::RequestHeader& header, const Bytes& frame) {
  const auto request = kafka::decode_request<SaslHandshakeRequest>(frame);
  TRY(request);
  const auto& enabled = listener_.security.users;
  const auto mechanism = mechanism_named(request->mechanism);
  const bool is_enabled = mechanism && enabled.contains(*mechanism);
  kafka::SaslHandshakeResponse response{is_enabled ? ErrorCode::none
                                                   : ErrorCode::unsupported_sasl_mechanism};
  for (const auto& [each, users] : enabled) response.mechanisms.emplace_back(name_of(each));
  connection_->send(kafka::encode_response<SaslHandshakeRequest>(header, response));
  if (!is_enabled) {
    return fail("it asked for the mechanism {:?}, but only {} are enabled",
                request->mechanism.substr(0, 100), fmt::join(response.mechanisms, ", "));
  }
  sasl_.emplace(*accounts_, *mechanism, services_.world.random);
  sends_bare_messages_ = header.version == 0;
  return {};
}

Result<> Authenticator::authenticate(const kafka::RequestHeader& header, const Bytes& frame) {
  const auto request = kafka::decode_request<SaslAuthenticateRequest>(frame);
  TRY(request);
  const auto answer = sasl_->answer(request->auth_bytes.view());
  kafka::SaslAuthenticateResponse response{.auth_bytes = Bytes(answer.value_or(""))};
  if (!answer) {
    report(response, ApiError{ErrorCode::sasl_authentication_failed,
                              fmt::format("Authentication failed: {}.", sasl_->refusal())});
  }
  connection_->send(kafka::encode_response<SaslAuthenticateRequest>(header, response));
  TRY(answer);
  return {};
}

}  // namespace highwater
