#include "proto/kafka/sasl.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace highwater::kafka {
namespace {

constexpr size_t kNonceBytes = 24;
constexpr int kMaxScramIterations =
    16'384;  // As in Kafka. A broker could stall a client with more.
constexpr std::string_view kPlainHeader = "n,,";  // No channel binding, and no other identity.

const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.empty() ? "" : bytes.data());
}
unsigned char* writable(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}
int int_size(std::string_view bytes) { return static_cast<int>(bytes.size()); }

const EVP_MD* hash_function(SaslMechanism mechanism) {
  return mechanism == SaslMechanism::scram_sha_512 ? EVP_sha512() : EVP_sha256();
}
std::string blank_hash(SaslMechanism mechanism) {
  std::string blank(EVP_MD_get_size(hash_function(mechanism)), '\0');
  return blank;
}

std::string hash_of(SaslMechanism mechanism, std::string_view text) {
  std::string hash = blank_hash(mechanism);
  const int status = EVP_Digest(text.data(), text.size(), writable(hash), nullptr,
                                hash_function(mechanism), nullptr);
  CHECK(status == 1);
  return hash;
}

std::string hmac_of(SaslMechanism mechanism, std::string_view key, std::string_view text) {
  std::string hash = blank_hash(mechanism);
  const auto* written = HMAC(hash_function(mechanism), unsigned_data(key), int_size(key),
                             unsigned_data(text), text.size(), writable(hash), nullptr);
  CHECK(written != nullptr);
  return hash;
}

// Takes as long wherever they differ.
bool same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string exclusive_or(std::string one, std::string_view other) {
  CHECK(one.size() == other.size());
  for (size_t i = 0; i < one.size(); ++i) one[i] = static_cast<char>(one[i] ^ other[i]);
  return one;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(writable(text), unsigned_data(bytes), int_size(bytes)));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(writable(bytes), unsigned_data(text), int_size(text));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (size <= padding) return std::nullopt;
  bytes.resize(size - padding);
  return to_base64(bytes) == text ? std::optional(bytes) : std::nullopt;  // OpenSSL is lenient.
}

// Takes the text up to the separator, and that too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// Takes "NAME=VALUE,". The value is empty if the name is another.
std::string_view take_attribute(std::string_view& text, std::string_view name) {
  const std::string_view attribute = take_until(text, ',');
  return attribute.starts_with(name) ? attribute.substr(name.size()) : std::string_view();
}

std::string escaped_name(std::string_view name) {
  std::string escaped;
  for (const char c : name) escaped += c == ',' ? "=2C" : c == '=' ? "=3D" : std::string(1, c);
  return escaped;
}

std::string unescaped_name(std::string_view escaped) {
  std::string name;
  while (!escaped.empty()) {
    const bool is_comma = escaped.starts_with("=2C");
    name += is_comma ? ',' : escaped.front();
    escaped.remove_prefix(is_comma || escaped.starts_with("=3D") ? 3 : 1);
  }
  return name;
}

}  // namespace

ScramKeys ScramKeys::derive(SaslMechanism mechanism, std::string_view password,
                            std::string_view salt, int iterations) {
  std::string salted = blank_hash(mechanism);
  const int status = PKCS5_PBKDF2_HMAC(
      password.data(), static_cast<int>(password.size()), unsigned_data(salt), int_size(salt),
      iterations, hash_function(mechanism), int_size(salted), writable(salted));
  CHECK(status == 1);
  return {hmac_of(mechanism, salted, "Client Key"), hmac_of(mechanism, salted, "Server Key")};
}

SaslAccounts::SaslAccounts(const ListenerSecurity& security, Random& random)
    : secret_(random.unguessable(32)), iterations_(security.scram_iterations) {
  for (const auto& [mechanism, users] : security.users) {
    for (const auto& [user, password] : users) {
      Account account{.exists = true, .salt = salt_of(mechanism, user)};
      if (mechanism == SaslMechanism::plain) {
        account.stored_key = keyed_hash(password);
      } else {
        const auto keys = ScramKeys::derive(mechanism, password, account.salt, iterations_);
        account.stored_key = hash_of(mechanism, keys.client_key);
        account.server_key = keys.server_key;
      }
      by_salt_[account.salt] = account;
    }
  }
}

SaslAccounts::Account SaslAccounts::find(SaslMechanism mechanism, std::string_view user) const {
  const Account nobody{false, salt_of(mechanism, user), blank_hash(mechanism),
                       blank_hash(mechanism)};
  const auto found = by_salt_.find(nobody.salt);
  return found == by_salt_.end() ? nobody : found->second;
}

// Salts are public, so the two kinds of hash must never have the same input.
std::string SaslAccounts::keyed_hash(std::string_view text) const {
  return hmac_of(SaslMechanism::plain, secret_, fmt::format("password {}", text));
}

std::string SaslAccounts::salt_of(SaslMechanism mechanism, std::string_view user) const {
  return hmac_of(SaslMechanism::plain, secret_,
                 fmt::format("salt {} {}", name_of(mechanism), user));
}

// A fresh nonce is what makes a recorded exchange useless.
SaslServer::SaslServer(const SaslAccounts& accounts, SaslMechanism mechanism, Random& random)
    : accounts_(accounts),
      mechanism_(mechanism),
      server_nonce_(to_base64(random.unguessable(kNonceBytes))) {}

Result<std::string> SaslServer::answer(std::string_view message) {
  const Step step = std::exchange(step_, Step::failed);
  if (step == Step::final) return check_proof(message);
  if (step != Step::first) return fail("its SASL exchange is over");
  return mechanism_ == SaslMechanism::plain ? check_plain(message) : challenge(message);
}

// IDENTITY \0 USER \0 PASSWORD
Result<std::string> SaslServer::check_plain(std::string_view message) {
  const std::string_view identity = take_until(message, '\0');
  user_ = take_until(message, '\0');
  if (user_.empty() || message.empty()) return fail("its PLAIN message is malformed");
  if (!identity.empty() && identity != user_) return fail("it asked to act as another user");
  account_ = accounts_.find(mechanism_, user_);
  TRY(check_key(accounts_.keyed_hash(message)));
  return "";
}

// n,[a=IDENTITY],n=USER,r=NONCE[,EXTENSIONS]
Result<std::string> SaslServer::challenge(std::string_view client_first) {
  std::string_view rest = client_first;
  const std::string_view binding = take_until(rest, ',');
  const std::string_view identity = take_until(rest, ',');
  const std::string_view bare = rest;
  const std::string_view name = take_attribute(rest, "n=");
  client_nonce_ = take_attribute(rest, "r=");
  if ((binding != "n" && binding != "y") || name.empty() || client_nonce_.empty()) {
    return fail("its first SCRAM message is malformed, or asks for channel binding");
  }
  if (!identity.empty() && identity != fmt::format("a={}", name)) {
    return fail("it asked to act as another user");
  }
  header_ = client_first.substr(0, client_first.size() - bare.size());
  user_ = unescaped_name(name);
  account_ = accounts_.find(mechanism_, user_);
  std::string server_first = fmt::format("r={}{},s={},i={}", client_nonce_, server_nonce_,
                                         to_base64(account_.salt), accounts_.iterations());
  transcript_ = fmt::format("{},{},", bare, server_first);
  step_ = Step::final;
  return server_first;
}

// c=HEADER,r=NONCES[,EXTENSIONS],p=PROOF
Result<std::string> SaslServer::check_proof(std::string_view client_final) {
  const size_t proof_at = client_final.rfind(",p=");
  std::string_view rest = client_final.substr(0, proof_at);
  transcript_ += rest;
  const auto header = from_base64(take_attribute(rest, "c="));
  const std::string_view nonces = take_attribute(rest, "r=");
  const auto proof = proof_at == std::string_view::npos
                         ? std::nullopt
                         : from_base64(client_final.substr(proof_at + 3));
  if ((header != header_ && header != kPlainHeader) || !proof ||
      proof->size() != account_.stored_key.size()) {
    return fail("its final SCRAM message is malformed");
  }
  const std::string expected = client_nonce_ + server_nonce_;
  if (nonces == client_nonce_ + expected) {  // Admitted here, it would be shut out in production.
    refusal_ =
        "the client repeats its SCRAM nonce, as librdkafka does before 2.6.1, and Kafka 4.4 "
        "refuses that too; upgrade librdkafka, or use PLAIN";
    return fail("{}", refusal_);
  }
  if (nonces != expected) return fail("its final SCRAM message belongs to another exchange");
  const std::string signature = hmac_of(mechanism_, account_.stored_key, transcript_);
  TRY(check_key(hash_of(mechanism_, exclusive_or(*proof, signature))));
  return "v=" + to_base64(hmac_of(mechanism_, account_.server_key, transcript_));
}

// An unknown name is not repeated, since it may be a password that was typed in the wrong place.
Result<> SaslServer::check_key(std::string_view key) {
  const bool matches = same_secret(key, account_.stored_key);
  if (!account_.exists) return fail("unknown user");
  if (!matches) return fail("wrong password for the user {:?}", user_);
  step_ = Step::authenticated;
  return {};
}

std::string SaslClient::begin(Random& random) {
  return begin(to_base64(random.unguessable(kNonceBytes)));
}

std::string SaslClient::begin(std::string nonce) {
  if (login_.mechanism == SaslMechanism::plain) {
    return '\0' + login_.username + '\0' + login_.password;
  }
  nonce_ = std::move(nonce);
  expected_signature_.reset();
  transcript_ = fmt::format("n={},r={}", escaped_name(login_.username), nonce_);
  return std::string(kPlainHeader) + transcript_;
}

Result<std::optional<std::string>> SaslClient::answer(std::string_view from_server) {
  if (login_.mechanism == SaslMechanism::plain) return std::nullopt;
  if (!expected_signature_) {
    auto proof = prove(from_server);
    TRY(proof);
    return std::move(*proof);
  }
  if (!same_secret(take_attribute(from_server, "v="), *expected_signature_)) {
    return fail("the broker did not prove that it knows the password");
  }
  return std::nullopt;
}

// r=NONCES,s=SALT,i=ITERATIONS
Result<std::string> SaslClient::prove(std::string_view server_first) {
  std::string_view rest = server_first;
  const std::string_view nonces = take_attribute(rest, "r=");
  const auto salt = from_base64(take_attribute(rest, "s="));
  const auto iterations = parse_integer(take_attribute(rest, "i="));
  if (!nonces.starts_with(nonce_) || nonces == nonce_ || !salt || !iterations) {
    return fail("the broker's SCRAM challenge is malformed, or belongs to another exchange");
  }
  // With few iterations, an impostor could cheaply try passwords against the proof.
  if (*iterations < login_.least_scram_iterations || *iterations > kMaxScramIterations) {
    return fail("the broker asks for {} SCRAM iterations, but {} to {} are allowed", *iterations,
                login_.least_scram_iterations, kMaxScramIterations);
  }
  const SaslMechanism mechanism = login_.mechanism;
  if (const std::pair wanted(*salt, static_cast<int>(*iterations)); wanted != keys_are_for_) {
    keys_ = ScramKeys::derive(mechanism, login_.password, wanted.first, wanted.second);
    keys_are_for_ = wanted;
  }
  const std::string unproved = fmt::format("c={},r={}", to_base64(kPlainHeader), nonces);
  transcript_ += fmt::format(",{},{}", server_first, unproved);
  const std::string signature =
      hmac_of(mechanism, hash_of(mechanism, keys_.client_key), transcript_);
  expected_signature_ = to_base64(hmac_of(mechanism, keys_.server_key, transcript_));
  return fmt::format("{},p={}", unproved, to_base64(exclusive_or(keys_.client_key, signature)));
}

}  // namespace highwater::kafka
