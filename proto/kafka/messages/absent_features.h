#pragma once

// Requests about delegation tokens, client quotas and stored SCRAM credentials. Highwater has none
// of the three. But tools guess a broker's release from the requests that it lists, and would take
// it for Kafka 1.0 without these.

#include <tuple>

#include "base/bytes.h"
#include "proto/kafka/messages/common.h"

namespace highwater::kafka {

// A struct that is only passed over, or filled in one place, so its fields need no names.
template <class... Fields>
struct Positional {
  std::tuple<Fields...> values;

  void fields(auto& wire) {
    std::apply([&](auto&... value) { (wire(value), ...); }, values);
  }
};

using NullableString = std::optional<std::string>;
using TokenPrincipal = Positional<std::string, std::string>;  // A type and a name.

struct DelegationToken {
  std::string principal_type, principal_name;
  std::string token_requester_principal_type, token_requester_principal_name;
  int64_t issue_timestamp = -1, expiry_timestamp = -1, max_timestamp = -1;
  std::string token_id;
  Bytes hmac;

  void fields(auto& wire) {
    wire(principal_type);
    wire(principal_name);
    wire(token_requester_principal_type, since(3));
    wire(token_requester_principal_name, since(3));
    wire(issue_timestamp);
    wire(expiry_timestamp);
    wire(max_timestamp);
    wire(token_id);
    wire(hmac);
  }
};

struct CreateDelegationTokenRequest {
  static constexpr Api kApi{
      .key = 38, .name = "CreateDelegationToken", .oldest = 1, .newest = 3, .first_flexible = 2};

  struct Response {
    ErrorCode error = ErrorCode::none;
    DelegationToken token;
    Millis throttle_time = 0ms;

    void fields(auto& wire) {
      wire(error);
      token.fields(wire);
      wire(throttle_time);
    }
  };

  NullableString owner_principal_type, owner_principal_name;
  std::vector<TokenPrincipal> renewers;
  int64_t max_lifetime = 0;

  void fields(auto& wire) {
    wire(owner_principal_type, since(3));
    wire(owner_principal_name, since(3));
    wire(renewers);
    wire(max_lifetime);
  }
};

// The fields are the token's HMAC and a period.
struct RenewDelegationTokenRequest : Positional<Bytes, int64_t> {
  static constexpr Api kApi{
      .key = 39, .name = "RenewDelegationToken", .oldest = 1, .newest = 2, .first_flexible = 2};
  using Response =
      Positional<ErrorCode, int64_t, Millis>;  // With the expiry and the throttle time.
};

struct ExpireDelegationTokenRequest : Positional<Bytes, int64_t> {
  static constexpr Api kApi{
      .key = 40, .name = "ExpireDelegationToken", .oldest = 1, .newest = 2, .first_flexible = 2};
  using Response = RenewDelegationTokenRequest::Response;
};

// The field is the owners.
struct DescribeDelegationTokenRequest : Positional<std::optional<std::vector<TokenPrincipal>>> {
  static constexpr Api kApi{
      .key = 41, .name = "DescribeDelegationToken", .oldest = 1, .newest = 3, .first_flexible = 2};

  struct Token : DelegationToken {
    std::vector<TokenPrincipal> renewers;

    void fields(auto& wire) {
      DelegationToken::fields(wire);
      wire(renewers);
    }
  };
  using Response = Positional<ErrorCode, std::vector<Token>, Millis>;
};

using QuotaEntity = std::vector<Positional<std::string, NullableString>>;  // Types and names.
using QuotaValue = int64_t;                                                // The bits of a float64.
using QuotaFilter =
    Positional<std::string, int8_t, NullableString>;  // A type, how to match, a name.

// The second field is whether an entity must have no other parts than those of the filters.
struct DescribeClientQuotasRequest : Positional<std::vector<QuotaFilter>, bool> {
  static constexpr Api kApi{
      .key = 48, .name = "DescribeClientQuotas", .oldest = 0, .newest = 1, .first_flexible = 1};
  using Entry = Positional<QuotaEntity, std::vector<Positional<std::string, QuotaValue>>>;
  using Response = Positional<Millis, ErrorCode, NullableString, std::optional<std::vector<Entry>>>;
};

struct AlterClientQuotasRequest {
  static constexpr Api kApi{
      .key = 49, .name = "AlterClientQuotas", .oldest = 0, .newest = 1, .first_flexible = 1};
  using EntryResult = Positional<ErrorCode, NullableString, QuotaEntity>;
  using Response = Positional<Millis, std::vector<EntryResult>>;

  struct Entry {
    QuotaEntity entity;
    std::vector<Positional<std::string, QuotaValue, bool>> ops;  // Each sets or removes one quota.

    void fields(auto& wire) {
      wire(entity);
      wire(ops);
    }
  };

  std::vector<Entry> entries;
  bool validate_only = false;

  void fields(auto& wire) {
    wire(entries);
    wire(validate_only);
  }
};

// A user's name, and then fields that nothing looks at.
template <class... Fields>
struct ScramUser : Positional<Fields...> {
  std::string name;

  void fields(auto& wire) {
    wire(name);
    Positional<Fields...>::fields(wire);
  }
};

struct DescribeUserScramCredentialsRequest {
  static constexpr Api kApi{.key = 50, .name = "DescribeUserScramCredentials"};
  using Credentials = std::vector<Positional<int8_t, int32_t>>;  // Mechanisms and their iterations.
  using User = Positional<std::string, ErrorCode, NullableString, Credentials>;
  using Response = Positional<Millis, ErrorCode, NullableString, std::vector<User>>;

  std::optional<std::vector<ScramUser<>>> users;  // None stands for all.

  void fields(auto& wire) { wire(users); }
};

struct AlterUserScramCredentialsRequest {
  static constexpr Api kApi{.key = 51, .name = "AlterUserScramCredentials"};
  using EntryResult = Positional<std::string, ErrorCode, NullableString>;  // For one user.
  using Response = Positional<Millis, std::vector<EntryResult>>;

  std::vector<ScramUser<int8_t>> deletions;                          // With the mechanism.
  std::vector<ScramUser<int8_t, int32_t, Bytes, Bytes>> upsertions;  // And iterations, salt, key.

  void fields(auto& wire) {
    wire(deletions);
    wire(upsertions);
  }
};

}  // namespace highwater::kafka
