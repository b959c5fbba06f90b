#pragma once

// A client's settings, with the names, meanings and defaults of Kafka's Java client. Bad ones fail
// with `invalid_config`.

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "client/core/failure.h"
#include "client/core/security_settings.h"
#include "config/setting.h"
#include "proto/kafka/messages/produce.h"

namespace highwater::client {

// What every kind of client has.
struct ConnectionSettings {
  std::vector<Address> bootstrap_servers;
  std::string client_id = "highwater";
  Millis request_timeout = 30s;
  Millis connection_setup_timeout = 10s;
  Millis reconnect_backoff = 50ms;
  Millis reconnect_backoff_max = 1s;
  Millis retry_backoff = 100ms;
  Millis retry_backoff_max = 1s;
  Millis metadata_max_age = 5min;
  ClientSecurity security = {};
  ClientSecurityText security_text = {};  // What `apply_settings` works that out from.
};

struct ProducerSettings {
  ConnectionSettings connection;
  kafka::Acks acks = kafka::Acks::all;
  bool idempotent = true;
  int32_t retries = kMaxInt32;
  Millis delivery_timeout = 2min;
  int32_t max_in_flight = 5;
  int32_t batch_size = 16 << 10;
  Millis linger = 5ms;
  int64_t buffer_memory = 32 << 20;
  Millis max_block = 1min;
  int32_t max_request_size = 1 << 20;
  kafka::Codec compression = kafka::Codec::none;
  std::string transactional_id;  // Empty for none.
  Millis transaction_timeout = 1min;

  // Only the outbox sets this, and no property does. Once a record fails, the later ones of its
  // partition fail unsent, with `operation_not_attempted`, until a flush has ended. So none
  // overtakes it.
  bool gapless = false;

  static Answer<ProducerSettings> parse(const Properties& given);
};

struct AdminSettings {
  ConnectionSettings connection;
  Millis api_timeout = 1min;

  static Answer<AdminSettings> parse(const Properties& given);
};

// The rows refer to the fields of the argument, which must outlive them.
SettingTable connection_setting_table(ConnectionSettings& settings);
SettingTable producer_setting_table(ProducerSettings& settings);  // Without the connection's.
SettingTable admin_setting_table(AdminSettings& settings);        // Likewise.

// Stores what is given in the connection's fields and those of the table, to which it adds the
// connection's rows. Names are read in any letter case, and `bootstrap.servers` is required.
Answer<> apply_settings(SettingTable& table, ConnectionSettings& connection,
                        const Properties& given);

// After `apply_settings`: whether the user chose this one, even if as its default.
bool was_given(const SettingTable& table, std::string_view name);

}  // namespace highwater::client
