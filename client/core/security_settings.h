#pragma once

// How a client secures its connections, and the settings that say so.

#include "config/security.h"
#include "config/setting.h"

namespace highwater::client {

struct ClientSecurity {
  std::optional<TlsSettings> tls;
  std::optional<SaslLogin> sasl;
};

// The settings that it is worked out from, as they were given.
struct ClientSecurityText {
  SecurityProtocol protocol = SecurityProtocol::plaintext;
  std::string mechanism = "PLAIN";
  std::string jaas;
  std::string username;
  std::string password;
  KeyStoreText stores;
  std::string host_name_check = "https";
};

SettingTable client_security_table(ClientSecurityText& text);  // Its rows refer to `text`.
Result<ClientSecurity> resolve_client_security(const ClientSecurityText& text);

}  // namespace highwater::client
