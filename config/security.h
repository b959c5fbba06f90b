#pragma once

// How a listener secures its connections, and the settings that say so. A client shares some.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "base/time.h"
#include "base/tls_settings.h"

namespace highwater {

struct NodeSettings;
struct Setting;

enum class SecurityProtocol { plaintext, ssl, sasl_plaintext, sasl_ssl };
enum class SaslMechanism { plain, scram_sha_256, scram_sha_512 };  // SCRAM has Kafka's numbers.

// As Kafka spells them: SASL_SSL, SCRAM-SHA-256.
std::string_view name_of(SecurityProtocol protocol);
std::string_view name_of(SaslMechanism mechanism);
std::optional<SaslMechanism> mechanism_named(std::string_view name);

inline bool uses_tls(SecurityProtocol protocol) {
  return protocol == SecurityProtocol::ssl || protocol == SecurityProtocol::sasl_ssl;
}
inline bool uses_sasl(SecurityProtocol protocol) {
  return protocol == SecurityProtocol::sasl_plaintext || protocol == SecurityProtocol::sasl_ssl;
}

// Kafka's default and its least. Only the simulator takes fewer, to save time.
inline constexpr int kScramIterations = 4096;

using SaslUsers = std::map<std::string, std::string>;  // Each one's password.

struct ListenerSecurity {
  std::optional<TlsSettings> tls;
  std::map<SaslMechanism, SaslUsers> users;  // Empty without SASL.
  int scram_iterations = kScramIterations;

  bool has_sasl() const { return !users.empty(); }
  bool authenticates() const {
    return has_sasl() || (tls && tls->client_auth == ClientAuth::required);
  }
  bool keeps_strangers_out() const { return tls && authenticates(); }
};

struct SaslLogin {
  SaslMechanism mechanism = SaslMechanism::plain;
  std::string username;
  std::string password;
  int least_scram_iterations = kScramIterations;
};

// The settings that those are worked out from, as they were given.

struct KeyStoreText {
  std::string keystore_type = "PEM";
  std::string truststore_type = "PEM";
  std::string keystore_location;  // Holds both the key and the chain.
  TlsSettings tls;
};

struct NodeSecurityText {
  KeyStoreText stores;
  std::string mechanisms;
  int32_t max_unauthenticated_bytes = 16 << 10;
  Millis authentication_timeout = 10s;
};

// The rows refer to the fields of the argument. A secret's row never holds its value as text.
std::vector<Setting> node_security_table(NodeSecurityText& text);
std::vector<Setting> key_store_table(KeyStoreText& stores);

Result<TlsSettings> resolve_key_stores(const KeyStoreText& stores);
Result<SaslMechanism> supported_mechanism(std::string_view key, std::string_view name);

// Gives each listener its security, and warns of each setting that none of them uses.
Result<> resolve_listener_security(NodeSettings& node, const Origins& origins);
bool is_listener_security_setting(std::string_view key);  // Those are left to that function.

bool is_secret_setting(std::string_view key);  // Its value must never be shown.

}  // namespace highwater
