#include <set>

#include "broker/api/handlers.h"

namespace highwater {
namespace {

bool is_authenticated(const Services& services, const Call& call) {
  return std::ranges::any_of(services.settings.client_listeners, [&](const auto& each) {
    return each.name == call.listener() && each.security.authenticates();
  });
}

// As from a Kafka without delegation.token.secret.key, which first asks if it knows the client.
ErrorCode token_refusal(const Services& services, const Call& call) {
  return is_authenticated(services, call) ? ErrorCode::delegation_token_auth_disabled
                                          : ErrorCode::delegation_token_request_not_allowed;
}

}  // namespace

void handle(Services& services, Call& call, kafka::CreateDelegationTokenRequest /*request*/) {
  call.reply<kafka::CreateDelegationTokenRequest>({.error = token_refusal(services, call)});
}

void handle(Services& services, Call& call, kafka::RenewDelegationTokenRequest /*request*/) {
  call.reply<kafka::RenewDelegationTokenRequest>({{token_refusal(services, call), -1, 0ms}});
}

void handle(Services& services, Call& call, kafka::ExpireDelegationTokenRequest /*request*/) {
  call.reply<kafka::ExpireDelegationTokenRequest>({{token_refusal(services, call), -1, 0ms}});
}

void handle(Services& services, Call& call, kafka::DescribeDelegationTokenRequest /*request*/) {
  call.reply<kafka::DescribeDelegationTokenRequest>({{token_refusal(services, call), {}, 0ms}});
}

void handle(Services& /*services*/, Call& call, kafka::DescribeClientQuotasRequest /*request*/) {
  using Request = kafka::DescribeClientQuotasRequest;
  call.reply<Request>({{0ms, ErrorCode::none, std::nullopt, std::vector<Request::Entry>()}});
}

void handle(Services& /*services*/, Call& call, kafka::AlterClientQuotasRequest request) {
  std::vector<kafka::AlterClientQuotasRequest::EntryResult> results;
  results.reserve(request.entries.size());
  for (auto& entry : request.entries) {
    results.push_back(
        {{ErrorCode::unsupported_version, "There are no quotas.", std::move(entry.entity)}});
  }
  call.reply<kafka::AlterClientQuotasRequest>({{0ms, std::move(results)}});
}

// The users are those in this broker's settings. A stranger is told of none.
void handle(Services& services, Call& call, kafka::DescribeUserScramCredentialsRequest request) {
  using Request = kafka::DescribeUserScramCredentialsRequest;
  std::map<std::string, std::map<SaslMechanism, int32_t>> iterations;
  for (const Listener& listener : services.settings.client_listeners) {
    for (const auto& [mechanism, users] : listener.security.users) {
      if (mechanism == SaslMechanism::plain || !is_authenticated(services, call)) continue;
      for (const auto& [user, password] : users) {
        iterations[user][mechanism] = listener.security.scram_iterations;
      }
    }
  }
  std::map<std::string, int> times_named;
  if (request.users && !request.users->empty()) {
    for (const auto& user : *request.users) ++times_named[user.name];
  } else {
    for (const auto& [user, mechanisms] : iterations) times_named[user] = 1;
  }
  std::vector<Request::User> users;
  for (const auto& [user, times] : times_named) {
    const ErrorCode error = times > 1                   ? ErrorCode::duplicate_resource
                            : iterations.contains(user) ? ErrorCode::none
                                                        : ErrorCode::resource_not_found;
    Request::Credentials credentials;
    if (error == ErrorCode::none) {
      for (const auto& [mechanism, count] : iterations.at(user)) {
        credentials.push_back({{static_cast<int8_t>(mechanism), count}});
      }
    }
    users.push_back({{user, error, std::nullopt, std::move(credentials)}});
  }
  call.reply<Request>({{0ms, ErrorCode::none, std::nullopt, std::move(users)}});
}

void handle(Services& /*services*/, Call& call, kafka::AlterUserScramCredentialsRequest request) {
  std::set<std::string> users;
  for (const auto& user : request.deletions) users.insert(user.name);
  for (const auto& user : request.upsertions) users.insert(user.name);
  std::vector<kafka::AlterUserScramCredentialsRequest::EntryResult> results;
  results.reserve(users.size());
  for (const std::string& user : users) {
    results.push_back({{user, ErrorCode::unsupported_version,
                        "Users come from each broker's sasl.jaas.config."}});
  }
  call.reply<kafka::AlterUserScramCredentialsRequest>({{0ms, std::move(results)}});
}

}  // namespace highwater
