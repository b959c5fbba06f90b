#include "proto/kafka/sasl.h"

#include <gmock/gmock.h>

namespace highwater::kafka {
namespace {

using enum SaslMechanism;
using testing::HasSubstr;
using testing::StartsWith;

template <class T>
std::string refusal_in(const Result<T>& result) {
  return result ? "accepted" : result.error().message;
}

// The example of RFC 7677, section 3.
constexpr const char* kRfcNonce = "rOprNGfwEbeRWgbNEkqO";
constexpr const char* kRfcNonces = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
const std::string kRfcChallenge = std::string(kRfcNonces) + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=";

SaslClient rfc_client() {
  SaslClient client({scram_sha_256, "user", "pencil"});
  EXPECT_EQ(client.begin(kRfcNonce), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  return client;
}

TEST(ScramClient, GivesTheFiguresOfRfc7677) {
  SaslClient client = rfc_client();
  EXPECT_EQ(client.answer(kRfcChallenge + "4096").value(),
            fmt::format("c=biws,{},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=", kRfcNonces));
  EXPECT_THAT(refusal_in(client.answer("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")),
              HasSubstr("did not prove"));
  EXPECT_THAT(refusal_in(client.answer("")), HasSubstr("did not prove"));
  EXPECT_EQ(client.answer("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").value(), std::nullopt);
}

TEST(ScramClient, RefusesAChallengeThatIsWeakCostlyOrForAnother) {
  EXPECT_THAT(refusal_in(rfc_client().answer(kRfcChallenge + "4095")), HasSubstr("4095 SCRAM"));
  EXPECT_THAT(refusal_in(rfc_client().answer(kRfcChallenge + "16385")), HasSubstr("16385 SCRAM"));
  EXPECT_THAT(refusal_in(rfc_client().answer("r=other,s=YQ==,i=4096")), HasSubstr("another"));
}

struct Sasl : testing::TestWithParam<SaslMechanism> {
  SaslServer new_server() { return {accounts, GetParam(), random}; }

  // What the server makes of a whole exchange.
  std::string log_in(const std::string& user, const std::string& password) {
    SaslServer server = new_server();
    SaslClient client({GetParam(), user, password, 2});
    sent.clear();
    for (std::optional next = client.begin(random); next;) {
      EXPECT_FALSE(server.authenticated());
      const auto answer = server.answer(sent.emplace_back(*next));
      if (!answer) return server.authenticated() ? "both" : answer.error().message;
      next = client.answer(*answer).value();
    }
    return server.authenticated() ? "welcome " + server.user() : "unfinished";
  }

  Random random{1};
  SaslAccounts accounts{
      {.users = {{GetParam(), {{"alice", "pä ss,=\""}, {"a,b=c", "x"}}}}, .scram_iterations = 2},
      random};
  std::vector<std::string> sent;
};

TEST_P(Sasl, AdmitsOnlyAUserWithThatUsersPassword) {
  EXPECT_EQ(log_in("alice", "pä ss,=\""), "welcome alice");
  EXPECT_EQ(log_in("a,b=c", "x"), "welcome a,b=c");
  EXPECT_EQ(log_in("alice", "x"), "wrong password for the user \"alice\"");
  EXPECT_EQ(log_in("alice", "pä ss"), "wrong password for the user \"alice\"");
  EXPECT_EQ(log_in("Alice", "pä ss,=\""), "unknown user");
}

TEST_P(Sasl, GivesNoSecondTryAfterAFailure) {
  ASSERT_EQ(log_in("a,b=c", "x"), "welcome a,b=c");
  SaslServer server = new_server();
  EXPECT_THAT(refusal_in(server.answer("")), HasSubstr("malformed"));
  EXPECT_THAT(refusal_in(server.answer(sent.front())), HasSubstr("is over"));
}

TEST_P(Sasl, RefusesToActAsAnotherUser) {
  using namespace std::string_literals;
  const auto first = [&](const std::string& identity) {
    return refusal_in(new_server().answer(GetParam() == plain
                                              ? identity + "\0alice\0pä ss,=\""s
                                              : "n,a=" + identity + ",n=alice,r=1"));
  };
  EXPECT_EQ(first("alice"), "accepted");
  EXPECT_EQ(first("root"), "it asked to act as another user");
}

INSTANTIATE_TEST_SUITE_P(, Sasl, testing::Values(plain, scram_sha_256, scram_sha_512));

using Scram = Sasl;

TEST_P(Scram, RefusesARecordedExchangeEvenWithItsNonceMended) {
  ASSERT_EQ(log_in("a,b=c", "x"), "welcome a,b=c");
  SaslServer server = new_server();
  ASSERT_TRUE(server.answer(sent[0]));
  EXPECT_THAT(refusal_in(server.answer(sent[1])), HasSubstr("another exchange"));

  SaslServer other = new_server();
  const std::string challenge = other.answer(sent[0]).value();
  const std::string mended =
      "c=biws," + challenge.substr(0, challenge.find(',')) + sent[1].substr(sent[1].find(",p="));
  EXPECT_THAT(refusal_in(other.answer(mended)), StartsWith("wrong password"));
}

TEST_P(Scram, TellsAnyUserWhoRepeatsItsNonceToUpgrade) {
  for (const char* user : {"a,b=c", "nobody"}) {
    SaslServer server = new_server();
    SaslClient client({GetParam(), user, "x", 2});
    std::string final = *client.answer(server.answer(client.begin("own")).value()).value();
    final.insert(final.find("own"), "own");
    EXPECT_THAT(refusal_in(server.answer(final)), HasSubstr("upgrade librdkafka"));
    EXPECT_THAT(std::string(server.refusal()), HasSubstr("upgrade librdkafka"));
  }
}

TEST_P(Scram, ChallengesAnUnknownUserLikeAKnownOne) {
  const auto salt_for = [&](const std::string& user) {
    const std::string challenge = new_server().answer("n,,n=" + user + ",r=1").value();
    return challenge.substr(challenge.find(",s="));
  };
  EXPECT_EQ(salt_for("alice"), salt_for("alice"));
  EXPECT_EQ(salt_for("nobody"), salt_for("nobody"));
  EXPECT_NE(salt_for("nobody"), salt_for("someone"));
  EXPECT_EQ(salt_for("nobody").size(), salt_for("alice").size());
}

INSTANTIATE_TEST_SUITE_P(, Scram, testing::Values(scram_sha_256, scram_sha_512));

}  // namespace
}  // namespace highwater::kafka
