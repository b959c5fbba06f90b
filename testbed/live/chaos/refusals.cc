#include "testbed/live/chaos/refusals.h"

namespace highwater::chaos {
namespace {

// Empty for a handshake that may merely have been cut short.
std::string_view advice_for_refusal(std::string_view cause) {
  if (cause.contains("SCRAM nonce")) return "KAFKA_SASL_MECHANISM names one that it can use";
  if (!cause.contains("TLS handshake failed")) {
    return cause.contains("user") || cause.contains("password")
               ? "Make it take KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD, or give its own as "
                 "--user"
               : "Make it take KAFKA_SECURITY_PROTOCOL and KAFKA_SASL_MECHANISM, or give its own "
                 "protocol as --security";
  }
  if (cause.contains("certificate") || cause.contains("unknown ca")) {
    return "It does not trust the cluster's authority: make it take KAFKA_SSL_CA_LOCATION, or "
           "KAFKA_SSL_TRUSTSTORE_LOCATION";
  }
  const bool disagrees = cause.contains("protocol") || cause.contains("no shared");
  return disagrees ? "Let it use TLS 1.2 or 1.3, with ECDSA and AES-GCM or ChaCha20" : "";
}

}  // namespace

void Refusals::take(const ledger::Noted& event) {
  if (event.kind == "handshake_failed") causes.insert(event.text);
  if (event.kind == "connection_unused") ++hang_ups;
  if (event.kind == "connection_dropped" && event.text.contains("hung up in its TLS")) ++hang_ups;
  if (event.kind != "authentication_failed") return;
  // Before the cause, the event names the client's host and the listener.
  const std::string cause = event.text.substr(event.text.find(": ") + 2);
  const std::string_view advice = advice_for_refusal(cause);
  if (advice.empty()) {
    ++hang_ups;
  } else {
    causes.insert(fmt::format("{}. {}", cause, advice));
  }
}

}  // namespace highwater::chaos
