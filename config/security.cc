#include "config/security.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/strings.h"
#include "config/jaas.h"
#include "config/setting.h"

namespace highwater {
namespace {

constexpr std::array<std::string_view, 4> kProtocolNames = {"PLAINTEXT", "SSL", "SASL_PLAINTEXT",
                                                            "SASL_SSL"};
constexpr std::array<std::string_view, 3> kMechanismNames = {"PLAIN", "SCRAM-SHA-256",
                                                             "SCRAM-SHA-512"};
constexpr std::string_view kListenerPrefix = "listener.name.";
constexpr std::string_view kClientAuthKey = "ssl.client.auth";
constexpr std::string_view kMechanismsKey = "sasl.enabled.mechanisms";

// A variable cannot spell the _ of SASL_SSL or the - of SCRAM-SHA-256 in one agreed way.
std::string with_dots(std::string_view key) {
  std::string dotted;
  for (const char character : lower_case(key)) {
    const bool separates = character == '.' || character == '_' || character == '-';
    if (!separates || !dotted.ends_with('.')) dotted += separates ? '.' : character;
  }
  return dotted;
}

// Works out one listener's security, and notes which of the given settings it used.
class ListenerResolver {
 public:
  ListenerResolver(const NodeSettings& node, const Origins& origins, std::string_view listener,
                   std::set<std::string>& used)
      : given_(node.given),
        origins_(origins),
        prefix_(fmt::format("{}{}.", kListenerPrefix, lower_case(listener))),
        used_(used) {}

  Result<ListenerSecurity> resolve(SecurityProtocol protocol) {
    SettingTable table = node_security_table(text_);
    for (Setting& setting : table) {
      const bool applies = setting.name.starts_with("ssl.")
                               ? uses_tls(protocol)
                               : setting.name == kMechanismsKey && uses_sasl(protocol);
      if (!applies) continue;
      auto key = own_key(setting.name);
      TRY(key);
      // As in Kafka, SASL_SSL asks for certificates only by its own setting (KIP-684).
      const bool inherits = setting.name != kClientAuthKey || !uses_sasl(protocol);
      if (key->empty() && inherits) *key = setting.name;
      if (!given_.contains(*key)) continue;
      used_.insert(*key);
      if (!setting.value.store(trimmed(given_.at(*key)))) {
        return fail("{}: expected {}", located_key(*key, origins_), setting.value.accepts);
      }
    }
    ListenerSecurity security;
    if (uses_tls(protocol)) TRY(resolve_tls(security));
    if (uses_sasl(protocol)) TRY(resolve_users(security));
    return security;
  }

 private:
  // The given key that sets this for this listener alone. Empty if there is none.
  Result<std::string> own_key(std::string_view name) const {
    const std::string wanted = with_dots(prefix_ + std::string(name));
    std::string found;
    for (const auto& [key, value] : given_) {
      if (with_dots(key) != wanted) continue;
      if (!found.empty()) return fail("{} repeats {}", located_key(key, origins_), found);
      found = key;
    }
    return found;
  }

  Result<> resolve_tls(ListenerSecurity& security) const {
    const auto tls = resolve_key_stores(text_.stores);
    TRY(tls);
    if (tls->key.empty()) return fail("TLS needs a key and certificate; set ssl.keystore.location");
    // Kafka would take any certificate that a public authority has signed, which anyone can get.
    if (tls->client_auth != ClientAuth::none && tls->trusted.empty()) {
      return fail("ssl.client.auth needs certificates to trust; set ssl.truststore.location");
    }
    security.tls = *tls;
    return {};
  }

  Result<> resolve_users(ListenerSecurity& security) {
    std::vector<std::string_view> names = split_list(text_.mechanisms);
    const bool chosen = !names.empty();
    if (!chosen) names.assign(kMechanismNames.begin(), kMechanismNames.end());
    for (const std::string_view name : names) {
      const auto mechanism = supported_mechanism(kMechanismsKey, name);
      TRY(mechanism);
      const auto users = users_of(name);
      TRY(users);
      if (!users->empty()) security.users[*mechanism] = *users;
      if (users->empty() && chosen) return lacks_users(name);
    }
    if (!security.has_sasl()) return lacks_users(names.front());
    return {};
  }

  Result<SaslUsers> users_of(std::string_view mechanism) {
    constexpr std::string_view kUser = "user_";
    const auto key = own_key(fmt::format("{}.sasl.jaas.config", mechanism));
    TRY(key);
    SaslUsers users;
    if (key->empty()) return users;
    used_.insert(*key);
    const auto options = parse_jaas(given_.at(*key));
    if (!options) return fail("{}: {}", located_key(*key, origins_), options.error().message);
    for (const auto& [option, password] : *options) {
      if (!option.starts_with(kUser)) continue;
      if (option == kUser || password.empty()) {
        return fail("{}: a user's name or password is empty", located_key(*key, origins_));
      }
      users[option.substr(kUser.size())] = password;
    }
    return users;
  }

  std::unexpected<Error> lacks_users(std::string_view mechanism) const {
    return fail(
        "{} has no users; set {}{}.sasl.jaas.config=MODULE required user_NAME=\"PASSWORD\";",
        upper_case(mechanism), prefix_, lower_case(mechanism));
  }

  const Properties& given_;
  const Origins& origins_;
  const std::string prefix_;
  std::set<std::string>& used_;
  NodeSecurityText text_;
};

Result<SecurityProtocol> protocol_of(std::string_view listener, std::string_view map) {
  const auto named = [](std::string_view name) -> std::optional<SecurityProtocol> {
    const auto* found = std::ranges::find(kProtocolNames, name);
    if (found == kProtocolNames.end()) return std::nullopt;
    return static_cast<SecurityProtocol>(found - kProtocolNames.begin());
  };
  SecurityProtocol protocol = named(listener).value_or(SecurityProtocol::plaintext);
  for (const std::string_view item : split_list(map)) {
    const size_t colon = item.find(':');
    if (colon == std::string_view::npos) return fail("{} is not NAME:PROTOCOL", in_quotes(item));
    if (upper_case(trimmed(item.substr(0, colon))) != listener) continue;
    const auto mapped = named(upper_case(trimmed(item.substr(colon + 1))));
    if (!mapped) {
      return fail("{} names none of PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL", in_quotes(item));
    }
    protocol = *mapped;
  }
  return protocol;
}

}  // namespace

std::string_view name_of(SecurityProtocol protocol) {
  return kProtocolNames.at(static_cast<size_t>(protocol));
}

std::string_view name_of(SaslMechanism mechanism) {
  return kMechanismNames.at(static_cast<size_t>(mechanism));
}

std::optional<SaslMechanism> mechanism_named(std::string_view name) {
  const auto* found = std::ranges::find(kMechanismNames, name);
  if (found == kMechanismNames.end()) return std::nullopt;
  return static_cast<SaslMechanism>(found - kMechanismNames.begin());
}

SettingTable key_store_table(KeyStoreText& stores) {
  using Value = SettingValue;
  TlsSettings& tls = stores.tls;
  return {
      {"ssl.keystore.type", Value::string(stores.keystore_type), "Must be PEM."},
      {"ssl.keystore.location", Value::string(stores.keystore_location),
       "A file with the private key and its chain of certificates, the key's own first."},
      {"ssl.keystore.key", Value::secret(tls.key.text), "That key itself, in place of the file."},
      {"ssl.keystore.certificate.chain", Value::secret(tls.chain.text), "Likewise, that chain."},
      {"ssl.key.password", Value::secret(tls.key_password), "Opens the key, if it is encrypted."},
      {"ssl.truststore.type", Value::string(stores.truststore_type), "Must be PEM."},
      {"ssl.truststore.location", Value::string(tls.trusted.path),
       "A file with the certificates that may vouch for the other end."},
      {"ssl.truststore.certificates", Value::secret(tls.trusted.text),
       "Those certificates themselves, in place of the file."},
  };
}

Result<TlsSettings> resolve_key_stores(const KeyStoreText& stores) {
  TlsSettings tls = stores.tls;
  if (!stores.keystore_location.empty()) tls.key.path = tls.chain.path = stores.keystore_location;
  const auto check = [](std::string_view store, std::string_view type,
                        const PemSource& source) -> Result<> {
    if (!source.empty() && upper_case(type) != "PEM") {
      return fail(
          "ssl.{}.type is {}, but only PEM is read. Convert a PKCS12 store with `openssl pkcs12 "
          "-in STORE -out FILE.pem`, and a JKS store to PKCS12 with `keytool -importkeystore`",
          store, in_quotes(type));
    }
    if (source.path.empty() || source.text.empty()) return {};
    return fail("the {} is given both as a file and as text; keep one", store);
  };
  TRY(check("keystore", stores.keystore_type, tls.key));
  TRY(check("keystore", stores.keystore_type, tls.chain));
  TRY(check("truststore", stores.truststore_type, tls.trusted));
  if (tls.key.empty() != tls.chain.empty()) {
    return fail("a key and its certificate are needed together, but only one is given");
  }
  return tls;
}

Result<SaslMechanism> supported_mechanism(std::string_view key, std::string_view name) {
  if (const auto mechanism = mechanism_named(upper_case(name))) return *mechanism;
  return fail("{}: {} is not supported; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", key,
              in_quotes(name));
}

SettingTable node_security_table(NodeSecurityText& text) {
  using Value = SettingValue;
  SettingTable table = key_store_table(text.stores);
  // clang-format off
  table.insert(table.end(), {
    {kClientAuthKey, Value::choice(text.stores.tls.client_auth, {"none", "requested", "required"}),
     "Whether a client must show a certificate. One that is shown must be trusted."},
    {kMechanismsKey, Value::string(text.mechanisms, SettingType::list),
     "Any of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512. Without it, those that have users."},
    {"sasl.server.max.receive.size", Value::integer(text.max_unauthenticated_bytes, 1),
     "A larger request closes a connection that has not authenticated yet."},
    {"connections.max.authentication.ms", Value::time(text.authentication_timeout, 1),
     "A connection is closed unless it has finished TLS and SASL within this time.",
     {}, SettingKind::own},
  });
  // clang-format on
  return table;
}

Result<> resolve_listener_security(NodeSettings& node, const Origins& origins) {
  const std::string map_key = located_key("listener.security.protocol.map", origins);
  const std::string& map = node.placement.security_protocols;
  // Serving plain text where encryption was asked for would expose what was meant to be hidden.
  const auto between_nodes = protocol_of(node.peer_listener.name, map);
  if (!between_nodes) return fail("{}: {}", map_key, between_nodes.error().message);
  if (*between_nodes != SecurityProtocol::plaintext) {
    return fail("{}: listener {} would use {}, but nodes speak only PLAINTEXT to one another",
                map_key, node.peer_listener.name, name_of(*between_nodes));
  }
  std::set<std::string> used;
  for (Listener& listener : node.client_listeners) {
    const auto protocol = protocol_of(listener.name, map);
    if (!protocol) return fail("{}: {}", map_key, protocol.error().message);
    auto security = ListenerResolver(node, origins, listener.name, used).resolve(*protocol);
    if (!security) return fail("listener {}: {}", listener.name, security.error().message);
    listener.security = std::move(*security);
  }
  for (const auto& [key, value] : node.given) {
    if (!is_listener_security_setting(key) || used.contains(key)) continue;
    node.warnings.push_back(located_key(key, origins) + " has no effect on any listener");
  }
  return {};
}

bool is_listener_security_setting(std::string_view key) {
  return key.starts_with("ssl.") || key.starts_with(kListenerPrefix) || key == kMechanismsKey;
}

bool is_secret_setting(std::string_view key) {
  constexpr std::array<std::string_view, 6> kEndings = {"password",
                                                        "secret",
                                                        "jaas.config",
                                                        "keystore.key",
                                                        "keystore.certificate.chain",
                                                        "truststore.certificates"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return key.ends_with(end); });
}

}  // namespace highwater
