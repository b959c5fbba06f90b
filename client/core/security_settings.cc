#include "client/core/security_settings.h"

#include "base/strings.h"
#include "config/jaas.h"

namespace highwater::client {

SettingTable client_security_table(ClientSecurityText& text) {
  using Value = SettingValue;
  TlsSettings& tls = text.stores.tls;
  SettingTable table = key_store_table(text.stores);
  // clang-format off
  table.insert(table.begin(), {
    {"security.protocol",
     Value::choice(text.protocol, {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}),
     "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."},
    {"sasl.mechanism", Value::string(text.mechanism), "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."},
    {"sasl.jaas.config", Value::secret(text.jaas),
     "`MODULE required username=\"NAME\" password=\"PASSWORD\";`"},
    {"ssl.endpoint.identification.algorithm", Value::string(text.host_name_check),
     "With `https` a broker's certificate must name its host; if empty or `none`, it need not."},
  });
  table.insert(table.end(), {
    {"sasl.mechanisms", Value::string(text.mechanism), "librdkafka's name for `sasl.mechanism`."},
    {"sasl.username", Value::string(text.username), "In place of `sasl.jaas.config`."},
    {"sasl.password", Value::secret(text.password), "Likewise."},
    {"ssl.ca.location", Value::string(tls.trusted.path),
     "librdkafka's name for `ssl.truststore.location`."},
    {"ssl.key.location", Value::string(tls.key.path), "A file with only the key."},
    {"ssl.certificate.location", Value::string(tls.chain.path), "A file with only its chain."},
  });
  // clang-format on
  return table;
}

Result<ClientSecurity> resolve_client_security(const ClientSecurityText& text) {
  ClientSecurity security;
  if (uses_tls(text.protocol)) {
    const auto tls = resolve_key_stores(text.stores);
    TRY(tls);
    const std::string check = lower_case(text.host_name_check);
    if (check != "https" && check != "none" && !check.empty()) {
      return fail("ssl.endpoint.identification.algorithm: expected https, none or nothing, not {}",
                  in_quotes(check));
    }
    security.tls = *tls;
    security.tls->checks_host_name = check == "https";
  }
  if (!uses_sasl(text.protocol)) return security;

  const auto mechanism = supported_mechanism("sasl.mechanism", text.mechanism);
  TRY(mechanism);
  SaslLogin login{*mechanism, text.username, text.password};
  if (!text.jaas.empty()) {
    if (!login.username.empty() || !login.password.empty()) {
      return fail("sasl.jaas.config contradicts sasl.username and sasl.password; keep one");
    }
    auto options = parse_jaas(text.jaas);
    if (!options) return fail("sasl.jaas.config: {}", options.error().message);
    login.username = (*options)["username"];
    login.password = (*options)["password"];
  }
  if (login.username.empty() || login.password.empty()) {
    return fail(
        "security.protocol={} needs a username and a password: set sasl.jaas.config, or "
        "sasl.username and sasl.password",
        name_of(text.protocol));
  }
  security.sasl = std::move(login);
  return security;
}

}  // namespace highwater::client
