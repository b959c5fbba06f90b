#pragma once

// Both ends of the SASL mechanisms PLAIN (RFC 4616) and SCRAM (RFC 5802). They only turn one
// message into the next. No error holds a password, or anything that was derived from one.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/world/random.h"
#include "config/security.h"

namespace highwater::kafka {

// What SCRAM derives from a password. That takes milliseconds, on purpose.
struct ScramKeys {
  std::string client_key;
  std::string server_key;

  static ScramKeys derive(SaslMechanism mechanism, std::string_view password, std::string_view salt,
                          int iterations);
};

// A listener's users. Every key is derived here, once, so that a login costs only a few hashes.
class SaslAccounts {
 public:
  struct Account {
    bool exists = false;
    std::string salt;
    std::string stored_key;  // For PLAIN, a keyed hash of the password.
    std::string server_key;
  };

  SaslAccounts(const ListenerSecurity& security, Random& random);

  // An unknown user gets an account too, whose salt is as steady as a real one and whose keys fit
  // no password. So neither the messages nor their timing tell who exists.
  Account find(SaslMechanism mechanism, std::string_view user) const;

  std::string keyed_hash(std::string_view text) const;
  int iterations() const { return iterations_; }

 private:
  std::string salt_of(SaslMechanism mechanism, std::string_view user) const;

  std::string secret_;
  int iterations_;
  std::map<std::string, Account> by_salt_;
};

class SaslServer {
 public:
  SaslServer(const SaslAccounts& accounts, SaslMechanism mechanism, Random& random);

  // A failure's message is for the broker's log only, and ends the exchange.
  Result<std::string> answer(std::string_view message);

  // What the client is told of a failure. It does not show which users exist.
  std::string_view refusal() const { return refusal_; }

  bool authenticated() const { return step_ == Step::authenticated; }
  const std::string& user() const { return user_; }

 private:
  enum class Step { first, final, authenticated, failed };

  Result<std::string> check_plain(std::string_view message);
  Result<std::string> challenge(std::string_view client_first);
  Result<std::string> check_proof(std::string_view client_final);
  Result<> check_key(std::string_view key);

  const SaslAccounts& accounts_;
  SaslMechanism mechanism_;
  Step step_ = Step::first;
  std::string_view refusal_ = "the user name or the password is wrong";
  std::string user_;
  SaslAccounts::Account account_;
  std::string header_;
  std::string client_nonce_;
  std::string server_nonce_;
  std::string transcript_;
};

class SaslClient {
 public:
  explicit SaslClient(SaslLogin login) : login_(std::move(login)) {}

  // The first message. It may begin again on a new connection, and keeps the keys that it derived.
  std::string begin(Random& random);
  std::string begin(std::string nonce);

  // The next message, or none once both ends have proved that they know the password.
  Result<std::optional<std::string>> answer(std::string_view from_server);

 private:
  Result<std::string> prove(std::string_view server_first);

  SaslLogin login_;
  std::string nonce_;
  std::string transcript_;
  std::optional<std::string> expected_signature_;
  std::pair<std::string, int> keys_are_for_;  // A salt and a number of iterations.
  ScramKeys keys_;
};

}  // namespace highwater::kafka
