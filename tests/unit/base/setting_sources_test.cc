// Settings as people bring them: in variables, and in files that were written for Kafka.

#include <gmock/gmock.h>

#include "config/completion.h"
#include "config/environment.h"
#include "config/node_settings.h"
#include "config/references.h"

namespace highwater {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// As `highwater node` reads them, on a machine whose only directory is "~/old", and on which
// another node names the ZooKeeper at port 2182.
Result<NodeSettings> from_kafka_file(const std::string& text,
                                     const std::vector<std::string>& variables = {}) {
  PropertiesFile file = parse_properties("log.dirs=/data\n" + text, "f").value();
  overlay_environment(file, variables);
  TRY(resolve_references(file, variables, [](const std::string& path) { return path == "~/old"; }));
  TRY(complete_kafka_settings(file,
                              [](const std::string& name) { return !name.ends_with(":2182"); }));
  return NodeSettings::from(file.values, file.origins);
}

std::string refusal_of(const Result<NodeSettings>& node) {
  return node ? "accepted" : node.error().message;
}

constexpr std::string_view kOneNode =
    "node.id=1\nprocess.roles=broker,controller\ncontroller.quorum.voters=1@:9093\n"
    "listeners=PLAINTEXT://:9092,CONTROLLER://:9093\n";
constexpr std::string_view kEnvProvider =
    "config.providers=env\n"
    "config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n";

TEST(Environment, AVariableReplacesEverySpellingInTheFile) {
  PropertiesFile file{.values = {{"log.retention.ms", "5"}, {"node.id", "1"}}};
  EXPECT_THAT(overlay_environment(file, {"KAFKA_LOG_RETENTION_HOURS= 2 ", "KAFKA_NODE_ID="}),
              IsEmpty());
  EXPECT_EQ(file.values, (Properties{{"log.retention.hours", "2"}, {"node.id", "1"}}));
  EXPECT_EQ(file.origins.at("log.retention.hours"), "KAFKA_LOG_RETENTION_HOURS");
}

TEST(Environment, StrayVariablesChangeNothing) {
  PropertiesFile file{.values = {{"log.dirs", "/data"}}};
  EXPECT_THAT(overlay_environment(
                  file, {"KAFKA_HOME=/opt", "KAFKA_HEAP_OPTS=-Xmx1G", "KAFKA_=1", "KAFKA_X",
                         "KAFKA_PORT_9092_TCP=tcp://a:1", "NODE_ID=3", "KAFKA_LOG_DIR=/var/log",
                         "KAFKA_NUM_PARTITONS=3", "KAFKA_CREATE_TOPICS=orders:1:1"}),
              ElementsAre("KAFKA_LOG_DIR has no effect because log.dirs is set",
                          HasSubstr("did you mean KAFKA_NUM_PARTITIONS?"),
                          HasSubstr("KAFKA_CREATE_TOPICS is for another image")));
  EXPECT_EQ(file.values, (Properties{{"log.dirs", "/data"}}));
}

TEST(Environment, UnderscoresStandForDotsUnderscoresAndDashes) {
  PropertiesFile file;
  overlay_environment(file, {"KAFKA_LISTENER_NAME_MY__HOST_SCRAM___SHA___256_SASL_JAAS_CONFIG=x"});
  EXPECT_EQ(file.values,
            (Properties{{"listener.name.my_host.scram-sha-256.sasl.jaas.config", "x"}}));
}

TEST(Environment, BitnamisVariablesMakeANode) {
  const auto node = from_kafka_file(
      "", {"KAFKA_CFG_NODE_ID=0", "KAFKA_CFG_PROCESS_ROLES=controller,broker",
           "KAFKA_CFG_LISTENERS=PLAINTEXT://:9092,CONTROLLER://:9093,EXTERNAL://:9094",
           "KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://kafka:9092,EXTERNAL://localhost:9094",
           "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,EXTERNAL:PLAINTEXT",
           "KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@kafka:9093", "KAFKA_KRAFT_CLUSTER_ID=abc",
           "KAFKA_CFG_MAX_REQUEST_SIZE=9", "KAFKA_CFG_NUM_PARTITIONS=4", "KAFKA_NUM_PARTITIONS=5",
           "KAFKA_NETWORK_TRUSTED=true", "ALLOW_PLAINTEXT_LISTENER=yes"});
  ASSERT_EQ(refusal_of(node), "accepted");
  EXPECT_EQ(node->id, NodeId(0));
  EXPECT_EQ(node->client_listeners.at(1).advertised, (Address{"localhost", 9094}));
  EXPECT_EQ(node->num_partitions, 4);
}

TEST(Environment, BitnamisVariablesAreCheckedLikeAFile) {
  EXPECT_EQ(refusal_of(from_kafka_file(std::string(kOneNode), {"KAFKA_CFG_NUM_PARTITONS=4"})),
            "KAFKA_CFG_NUM_PARTITONS: unknown setting \"num.partitons\"; did you mean "
            "num.partitions?");
  PropertiesFile file;
  EXPECT_THAT(overlay_environment(file, {"KAFKA_CFG_NODE_ID=1", "KAFKA_NODE_ID=2"}),
              ElementsAre("KAFKA_NODE_ID has no effect because KAFKA_CFG_NODE_ID is set"));
}

TEST(Environment, ConfluentsImageListensOnTheAdvertisedPorts) {
  const auto node = from_kafka_file(
      "", {"KAFKA_BROKER_ID=1", "KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181",
           "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:29092,PLAINTEXT_HOST://localhost:9092",
           "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT",
           "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1", "KAFKA_JMX_PORT=9101",
           "KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR=1", "KAFKA_NETWORK_TRUSTED=true"});
  ASSERT_EQ(refusal_of(node), "accepted");
  EXPECT_EQ(node->client_listeners.at(0).bind, (Address{"0.0.0.0", 29092}));
  EXPECT_EQ(node->client_listeners.at(1).bind, (Address{"0.0.0.0", 9092}));
  EXPECT_EQ(node->voters.at(NodeId(1)), (Address{"broker", 29192}));
}

TEST(References, ADeclaredProviderGivesTheVariablesValue) {
  const auto node = from_kafka_file(
      fmt::format("{}{}log.dirs=${{env:DATA}}/${{env::N}}\nnum.partitions=${{env:N}}", kOneNode,
                  kEnvProvider),
      {"DATA_OLD=/old", "DATA=/new", "N=7"});
  ASSERT_EQ(refusal_of(node), "accepted");
  EXPECT_EQ(node->log_dir, "/new/7");
  EXPECT_EQ(node->num_partitions, 7);
  EXPECT_THAT(node->warnings, IsEmpty());
  EXPECT_EQ(refusal_of(
                from_kafka_file(fmt::format("{}{}log.dirs=${{env:DATA}}", kOneNode, kEnvProvider))),
            "f:8: log.dirs: the variable \"DATA\" is not set");
}

TEST(References, WhatNothingCompletesIsRefusedWithItsLineAndCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"log.dirs=${env:DATA}", "config.providers=env"},
      {"log.dirs=${file:/etc/paths:data}", "the only provider"},
      {"log.dirs=${DATA:-/data}", "nothing replaces"},
      {"log.dirs=\"/abs\"", "quotes"},
      {"log.dir='/abs' \nlog.dirs=", "quotes"},
      {"log.dirs=“/abs”", "quotes"},
      {"log.dirs=~/data", "only a shell"},
      {"log.dirs=$HOME/data", "a variable"},
      {"log.dirs=/data/${ID}", "a variable"},
      {"log.dirs=%DATA%", "a variable"},
      {"log.dirs=/data/{{ id }}", "a placeholder"},
      {"log.dirs=/data # on the big disk", "a comment"},
      {"log.dirs=C:\\kafka\\data", "no path on Linux"},
      {"log.dirs=file:///data", "no path on Linux"},
      {"advertised.listeners=PLAINTEXT://$HOSTNAME:9092", "a variable"},
      {"advertised.listeners=PLAINTEXT://<your-host>:9092", "a placeholder"},
      {"listener.security.protocol.map=\"PLAINTEXT:SSL,B:SSL\"", "quotes"},
      {"listener.name.ssl.ssl.keystore.location=~/broker.pem", "only a shell"},
      {"listener.name.a.plain.sasl.jaas.config=${file:/etc/secrets:jaas}", "the only provider"},
      {"num.partitions=\"3\"", "quotes"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(refusal_of(from_kafka_file(fmt::format("{}{}", kOneNode, line), {"DATA=/new"})),
                testing::AllOf(testing::StartsWith("f:6: " + line.substr(0, line.find('='))),
                               HasSubstr(cause)));
  }
}

TEST(References, ASecuritySettingThatIsNeverReadOnlyGetsItsWarning) {
  for (const std::string line :
       {"ssl.principal.mapping.rules=RULE:^CN=(.*?),.*$/$1/,DEFAULT",
        "listener.name.plaintext.plain.sasl.server.callback.handler.class=a.Outer$Inner",
        "ssl.keystore.password=${file:/etc/secrets:store}", "ssl.key.pasword=hu$h"}) {
    const auto node = from_kafka_file(fmt::format("{}{}", kOneNode, line));
    ASSERT_EQ(refusal_of(node), "accepted");
    EXPECT_THAT(node->warnings, ElementsAre(fmt::format("f:6: {} has no effect on any listener",
                                                        line.substr(0, line.find('=')))));
  }
}

TEST(References, OrdinaryPathsAndDirectoriesThatExistStayAsTheyAre) {
  for (const char* path : {"~/old", "data", "./a:b", "/my data/it's#1/~x/100%"}) {
    const auto node = from_kafka_file(fmt::format("{}log.dirs={}\nacks=$A", kOneNode, path));
    ASSERT_EQ(refusal_of(node), "accepted");
    EXPECT_EQ(node->log_dir, path);
  }
}

TEST(KafkaFile, AJaasEntryThatLacksABackslashIsNamedAndItsPasswordIsNot) {
  const std::string key = "listener.name.a.plain.sasl.jaas.config";
  const auto with_entry = [&](std::string_view entry) {
    return refusal_of(from_kafka_file(fmt::format("{}{}={}", kOneNode, key, entry)));
  };
  for (const char* entry : {"M required user_a=\n\"hush\";", "M required\n user_a=\"hush\";"}) {
    EXPECT_EQ(with_entry(entry),
              "f:6: " + key +
                  ": it must end with a semicolon, and each line before that with a backslash");
  }
  EXPECT_THAT(with_entry("M required;\nnum.partition=3"), HasSubstr("f:7: unknown setting"));
}

TEST(KafkaFile, ABrokersPeersUseTheHostOfItsInterBrokerListener) {
  const auto node = from_kafka_file(
      "node.id=2\nprocess.roles=broker\ncontroller.quorum.bootstrap.servers=a:1,b:1\n"
      "listeners=OUT://:9092,IN://0.0.0.0:19092\ninter.broker.listener.name=in\n"
      "advertised.listeners=IN://two:19092\nnetwork.trusted=true\n"
      "offsets.topic.replication.factor=1");
  ASSERT_TRUE(node) << node.error().message;
  EXPECT_EQ(node->peer_listener.bind, (Address{"0.0.0.0", 19192}));
  EXPECT_EQ(node->peer_listener.advertised, (Address{"two", 19192}));
  EXPECT_EQ(node->voters.size(), 2);
  EXPECT_EQ(node->default_replication_factor, 3);
}

TEST(KafkaFile, ABrokerThatOtherHostsCannotReachIsWarnedOf) {
  const std::string text =
      "node.id=2\nprocess.roles=broker\nlisteners=PLAINTEXT://:9092\nnetwork.trusted=true\n"
      "controller.quorum.voters=1@";
  const auto warns = testing::Contains(HasSubstr("cannot replicate"));
  EXPECT_THAT(from_kafka_file(text + "one:9093").value().warnings, warns);
  EXPECT_THAT(from_kafka_file(text + "localhost:9093").value().warnings, testing::Not(warns));
}

TEST(KafkaFile, AControllerFoundsAClusterOnlyIfItListsJustItself) {
  const std::string text =
      "node.id=1\nprocess.roles=controller\nlisteners=CONTROLLER://:9093\n"
      "controller.quorum.bootstrap.servers=";
  EXPECT_EQ(from_kafka_file(text + "localhost:9093").value().voters,
            (std::map<NodeId, Address>{{NodeId(1), {"localhost", 9093}}}));
  for (const char* servers : {"other:9093", "localhost:9094", "localhost:9093,other:9093", "x"}) {
    const auto node = from_kafka_file(text + servers);
    ASSERT_FALSE(node) << servers;
    EXPECT_THAT(node.error().message, HasSubstr("controller.quorum.voters: must be set"));
  }
}

TEST(KafkaFile, OneForZooKeeperMakesAClusterOfOne) {
  const auto node = from_kafka_file("broker.id=0\nzookeeper.connect=localhost:2181");
  ASSERT_TRUE(node) << node.error().message;
  EXPECT_TRUE(node->is_broker && node->is_controller);
  EXPECT_EQ(node->client_listeners.at(0).bind, (Address{"127.0.0.1", 9092}));
  EXPECT_EQ(node->voters, (std::map<NodeId, Address>{{NodeId(0), {"127.0.0.1", 9192}}}));
  for (const char* text : {"broker.id=7\nzookeeper.connect=localhost:2182/other",
                           "broker.id=1\nzookeeper.connect=y:1,z:1/kafka"}) {
    EXPECT_EQ(refusal_of(from_kafka_file(text)), "accepted");
  }
}

TEST(KafkaFile, OneOfSeveralBrokersThatShareAZooKeeperIsRefused) {
  const std::string alone =
      "broker.id=1\nzookeeper.connect=z:1\noffsets.topic.replication.factor=1\n";
  const std::pair<std::string, std::string> cases[] = {
      {alone + "broker.id=2", "its id is 2"},
      {alone + "broker.id=0", "its id is 0"},
      {alone + "zookeeper.connect=localhost:2182", "another node on this machine"},
      {alone + "zookeeper.connect=127.0.0.1:2182", "another node on this machine"},
      {alone + "zookeeper.connect=this-host:2182", "another node on this machine"},
      {alone + "zookeeper.connect=y:1,this-host:2182/", "another node on this machine"},
      {alone + "offsets.topic.replication.factor=3", "offsets.topic.replication.factor is 3"},
      {alone + "default.replication.factor=2", "default.replication.factor is 2"},
      {alone + "min.insync.replicas=2", "min.insync.replicas is 2"}};
  for (const auto& [text, sign] : cases) {
    EXPECT_THAT(refusal_of(from_kafka_file(text)),
                testing::AllOf(HasSubstr(": zookeeper.connect: "), HasSubstr(sign),
                               HasSubstr("@127.0.0.1:9192")));
  }
}

TEST(KafkaFile, OneForZooKeeperJoinsTheVotersThatItIsGiven) {
  const auto node = from_kafka_file(
      "broker.id=2\nzookeeper.connect=z:1\nlisteners=PLAINTEXT://:9093\n"
      "process.roles=broker,controller\ncontroller.quorum.voters=1@:9192,2@:9193,3@:9194");
  ASSERT_EQ(refusal_of(node), "accepted");
  EXPECT_EQ(node->peer_listener.bind, (Address{"127.0.0.1", 9193}));
  EXPECT_EQ(node->voters.size(), 3);
}

}  // namespace
}  // namespace highwater
