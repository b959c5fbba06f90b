#include "testbed/lab/script_runner.h"

#include <sstream>

#include "base/duration_text.h"
#include "base/lookup.h"
#include "base/plural.h"
#include "base/strings.h"
#include "testbed/audit/tap/traffic_recorder.h"
#include "testbed/sim/requests.h"

namespace highwater::lab {
namespace {

constexpr Duration kLongestScript = 10min;
constexpr Duration kLongestAwait = 30s;
constexpr Duration kLongestRest = 60s;
constexpr Duration kPropagationDelay = 20ms;
constexpr size_t kMaxActors = 20;

sim::ClusterOptions cluster_options(const Lesson& lesson, const Setup& setup) {
  const auto configure = [&setup](NodeSettings& node) {
    const NodeSettings placed = std::exchange(node, setup.node);
    node.id = placed.id;
    node.is_broker = placed.is_broker;
    node.is_controller = placed.is_controller;
    node.voters = placed.voters;
    node.peer_listener = placed.peer_listener;
    node.client_listeners = placed.client_listeners;
  };
  return {.brokers = lesson.brokers,
          .safeguards = setup.safeguards,
          .configure = configure,
          .audited = true};
}

bool has_fault_in_force(sim::SimCluster& cluster) {
  bool has_faulty_link = false;
  cluster.network.for_each_faulty_route([&](const auto&... /*route*/) { has_faulty_link = true; });
  const auto is_struck = [](const auto& entry) {
    const sim::Machine& machine = entry.second;
    return !machine.is_meant_to_run() || machine.paused() || machine.disk.full ||
           machine.disk.fail_syncs;
  };
  const auto goes_on = [&](const ActiveFault& active) {
    return active.fault.every || active.fault.kind == Fault::Kind::slow_disk ||
           (active.fault.is_for_requests() && !cluster.testbed->is_spent(active));
  };
  return has_faulty_link || std::ranges::any_of(cluster.machines, is_struck) ||
         std::ranges::any_of(cluster.testbed->current(), goes_on);
}

// As `chaos` does. Or the audit could not tell a record that a crash took from one that failed.
void enter_crash_in_ledger(sim::Testbed& testbed) {
  const std::string words = "kill-app consumer";
  testbed.end(testbed.begin({0, words, Fault::parse(words).value()}));
}

}  // namespace

ScriptRunner::ScriptRunner(const Lesson& lesson, Setup setup)
    : lesson_(lesson), setup_(std::move(setup)), cluster_(cluster_options(lesson, setup_)) {
  if (setup_.app.topic.empty()) setup_.app.topic = lesson.topics.front().name;
}

Result<> ScriptRunner::prepare() {
  for (const Lesson::Topic& topic : lesson_.topics) TRY(create(topic, 20s));
  const std::string* flush = lookup(setup_.topic, "flush.messages");
  cluster_.appends_are_synced = flush && *flush == "1";
  began_ = cluster_.scheduler.now();
  return {};
}

Result<> ScriptRunner::create(const Lesson::Topic& topic, Millis timeout) {
  std::vector<NodeId> replicas(topic.replicas.begin(), topic.replicas.end());
  for (int id = 1; topic.replicas.empty() && id <= std::min(lesson_.brokers, 3); ++id)
    replicas.emplace_back(id);
  kafka::CreateTopicsRequest::Topic wish{topic.name};
  for (int32_t index = 0; index < topic.partitions; ++index) {
    std::ranges::rotate(replicas, std::ranges::find(replicas, NodeId(topic.leader)));
    wish.assignments.push_back({PartitionIndex(index), replicas});
    std::ranges::rotate(replicas, replicas.begin() + 1);
  }
  auto request = sim::create_request(wish, setup_.topic);
  request.timeout = timeout;
  if (!cluster_.any_ready_broker().valid())
    return fail("no broker is there to create {}", in_quotes(topic.name));
  const auto response = cluster_.call(cluster_.any_ready_broker(), request);
  cluster_.run_for(kPropagationDelay);
  const ErrorCode error = response ? response->topics.at(0).error : ErrorCode::request_timed_out;
  if (error == ErrorCode::none || error == ErrorCode::request_timed_out ||
      error == ErrorCode::not_controller)
    return {};
  return fail("cannot create {}: {}", in_quotes(topic.name),
              response->topics[0].error_message.value_or(name_of(error)));
}

Result<> ScriptRunner::play() {
  for (const Lesson::Step& step : lesson_.script) {
    if (const auto taken = take(step.words); !taken)
      return fail("{}: {}", step.origin, taken.error().message);
  }
  come_to_rest();
  return {};
}

Result<> ScriptRunner::wait(Duration duration) {
  if (cluster_.scheduler.now() + duration - began_ > kLongestScript) {
    return fail("a script lasts at most {}", duration_text(kLongestScript));
  }
  cluster_.run_for(std::max(duration, Duration::zero()));
  return {};
}

Result<> ScriptRunner::take(std::string line) {
  std::istringstream stream(line);
  Words words{std::istream_iterator<std::string>(stream), {}};
  if (const auto at = parse_duration(words.empty() ? "" : words.front())) {
    TRY(wait(began_ + *at - cluster_.scheduler.now()));
    words.erase(words.begin());
  }
  TRY(wait({}));
  if (words.empty()) return {};
  for (std::string& word : words) {
    if (const std::string* meant = lookup(names_, word)) word = *meant;
  }
  const std::string verb = words.front() = lower_case(words.front());
  const std::string rest = fmt::format("{}", fmt::join(words.begin() + 1, words.end(), " "));
  if (verb == "say") {
    narration.emplace_back(cluster_.scheduler.now(), rest);
    return wait(1us);  // Or the next step would be in the picture under these words.
  }
  if (verb == "wait") {
    const auto duration = parse_duration(rest);
    TRY(duration);
    return wait(*duration);
  }
  if (verb == "run" || verb == "crash" || verb == "stall") return direct(words);
  if (verb == "write" || verb == "send") return write(words);
  if (verb == "await") return await(words);
  if ((verb == "read" || verb == "ask-end") && words.size() > 2)
    return fail("{} takes only a topic, not {}", verb, in_quotes(rest));
  if (verb == "read") return read(words);
  if (verb == "ask-end") return ask_end(words);
  if (verb == "let") return let(words);
  if (verb == "create") {
    cluster_.trace.note(fmt::format("an operator asks for the topic {}", rest));
    return create({rest}, 100ms);
  }
  if (verb == "elect-preferred") {
    if (!rest.empty()) return fail("elect-preferred takes nothing, not {}", in_quotes(rest));
    const NodeId broker = cluster_.any_ready_broker();
    if (broker.valid())
      std::ignore = cluster_.call(
          broker, kafka::ElectLeadersRequest{.election_type = kafka::ElectionType::preferred});
    return {};
  }
  auto injected = cluster_.try_fault(verb + " " + rest);
  if (injected || !injected.error().message.starts_with(in_quotes(verb))) return injected;
  return fail(
      "{}, nor of say, wait, run, crash, stall, write, send, await, read, ask-end, let, create, "
      "elect-preferred",
      injected.error().message);
}

Result<> ScriptRunner::direct(const Words& words) {
  const bool stalls = words[0] == "stall";
  const std::string name = words.size() == (stalls ? 3 : 2) ? words[1] : "";
  if (!name.starts_with("producer") && !name.starts_with("consumer")) {
    return fail("{} takes a name that begins with producer or consumer{}", words[0],
                stalls ? ", and a duration" : "");
  }
  if (!actors_.contains(name)) {
    if (words[0] != "run") return fail("{} has not been run", in_quotes(name));
    if (actors_.size() == kMaxActors) return fail("a lesson has at most {} clients", kMaxActors);
    actors_[name] = (name.starts_with("producer") ? make_producer : make_consumer)(
        cluster_, setup_, database_, steps_, name);
  }
  Actor& actor = *actors_[name];
  if (words[0] == "run") actor.run();
  if (words[0] == "crash") {
    if (name.starts_with("consumer")) enter_crash_in_ledger(*cluster_.testbed);
    actor.crash();
  }
  if (!stalls) return {};
  const auto lasting = parse_duration(words[2]);
  TRY(lasting);
  actor.stall(*lasting);
  return {};
}

bool ScriptRunner::has_actor(std::string_view kind) const {
  return std::ranges::any_of(actors_,
                             [&](const auto& actor) { return actor.first.starts_with(kind); });
}

Result<PartitionId> ScriptRunner::partition_in(const Words& words, size_t place) const {
  const std::string topic = place < words.size() ? words[place] : "";
  const PartitionId id = tap::partition_named(cluster_.checker.image(), {topic, PartitionIndex(0)});
  if (!id.topic.valid())
    return fail("{} needs a topic of the lesson, not {}", words[0], in_quotes(topic));
  return id;
}

Result<> ScriptRunner::write(const Words& words) {
  const auto id = partition_in(words, 1);
  TRY(id);
  const std::string how = words.size() == 4 ? words[3] : "";
  if (words.size() != 3 && how != "acks=1" && how != "idempotent") {
    return fail("{} takes TOPIC ID, and then may have acks=1 or idempotent", words[0]);
  }
  const std::string what =
      fmt::format("the write of {}{}", in_quotes(words[2]), how == "acks=1" ? " with acks=1" : "");
  if (!cluster_.state(*id).leader.valid()) {
    cluster_.trace.note(what + " finds no leader");
    return {};
  }
  kafka::BatchOptions producer;
  if (how == "idempotent")
    producer = {.producer_id = ProducerId(1'000'000 + kafka::crc32c(words[2])),
                .producer_epoch = ProducerEpoch(0),
                .base_sequence = 0};
  const sim::Write& write = cluster_.produce(
      *id, record_value(words[2]), how == "acks=1" ? sim::Acks::leader : sim::Acks::all, producer);
  if (words[0] == "send") {
    cluster_.trace.note(what + " sets out");
  } else if (cluster_.await(write).acknowledged()) {
    cluster_.trace.note(fmt::format("{} is acknowledged at offset {}", what, write.offset));
  } else {
    cluster_.trace.note(
        fmt::format("{} fails with {}", what, write.error ? name_of(*write.error) : "no answer"));
  }
  return {};
}

// What does not come true is no error: that may be the very difference that a setting makes.
Result<> ScriptRunner::await(const Words& words) {
  const std::string what = words.size() == 4 ? lower_case(words[1]) : "";
  if (what != "leader" && what != "isr")
    return fail("await takes leader TOPIC BROKER, or isr TOPIC BROKER,BROKER");
  const auto id = partition_in(words, 2);
  TRY(id);
  NodeSet wanted;
  for (const std::string_view item : split_list(words[3])) {
    const auto broker = parse_integer(item);
    if (!broker || *broker < 1 || *broker > lesson_.brokers)
      return fail("there is no broker {}", in_quotes(item));
    wanted.insert(NodeId(static_cast<int32_t>(*broker)));
  }
  cluster_.run_until(
      [&] {
        return (what == "isr" ? cluster_.state(*id).isr : NodeSet{cluster_.state(*id).leader}) ==
               wanted;
      },
      kLongestAwait);
  return wait(kPropagationDelay);
}

Result<> ScriptRunner::read(const Words& words) {
  const auto id = partition_in(words, 1);
  TRY(id);
  const NodeId leader = cluster_.state(*id).leader;
  if (!leader.valid()) return {};
  const auto response =
      cluster_.call(leader, sim::fetch_request(*id, kNoEpoch, Offset(0), 0ms, 1 << 20));
  if (!response || sim::only_partition(*response).error != ErrorCode::none) return {};
  const auto& answer = sim::only_partition(*response);
  cluster_.checker.on_served(*id, leader, kafka::gather(answer.records).value());
  cluster_.trace.note(fmt::format("a consumer reads {} from broker {}",
                                  count_of(answer.high_watermark.value, "record"), leader));
  return {};
}

Result<> ScriptRunner::ask_end(const Words& words) {
  const auto id = partition_in(words, 1);
  TRY(id);
  const PartitionState asked = cluster_.state(*id);
  if (!asked.leader.valid()) return {};
  const Offset floor = cluster_.checker.latest_offset(*id);
  const auto response = cluster_.call(
      asked.leader, sim::offset_request(cluster_.checker.image().name_of(*id), kNoEpoch,
                                        kafka::ListOffsetsRequest::kLatest));
  if (!response) return {};
  const auto& answer = sim::only_partition(*response);
  const bool told = answer.error == ErrorCode::none;
  cluster_.trace.note(
      fmt::format("a consumer asks broker {} where the log ends, and is told {}", asked.leader,
                  told ? std::to_string(answer.offset.value) : name_of(answer.error)));
  if (told)
    cluster_.checker.on_latest_offset(*id, asked.leader, asked.leader_epoch, floor, answer.offset);
  return {};
}

Result<> ScriptRunner::let(const Words& words) {
  const auto fault =
      Fault::parse("kill " + (words.size() == 4 && words[2] == "be" ? words[3] : ""));
  if (!fault || fault->targets.empty()) return fail("let takes NAME be TARGET");
  const NodeSet nodes = cluster_.resolve(fault->targets.front());
  if (nodes.contains(kNoNode)) return fail("{} is no node now", in_quotes(words[3]));
  const NodeSet& peers =
      cluster_.brokers().contains(*nodes.begin()) ? cluster_.brokers() : cluster_.controllers();
  names_["$" + words[1]] = fmt::format("{}", fmt::join(nodes, " "));
  names_["$not-" + words[1]] = fmt::format("{}", fmt::join(peers - nodes, " "));
  return {};
}

void ScriptRunner::come_to_rest() {
  cluster_.checker.check_all();
  if (has_fault_in_force(cluster_)) {
    cluster_.fault("heal");
  } else {
    cluster_.heal_all();
  }
  const auto in_sync = [](const auto& entry) {
    return entry.second.isr == NodeSet(entry.second.replicas);
  };
  const auto is_busy = [](const auto& actor) { return actor.second->is_busy(); };
  const Instant deadline = cluster_.scheduler.now() + kLongestRest;
  for (int quiet = 0; quiet < 2 && cluster_.scheduler.now() < deadline;) {
    cluster_.run_for(1s);
    const bool rests = std::ranges::all_of(cluster_.checker.image().partitions(), in_sync) &&
                       std::ranges::none_of(actors_, is_busy) &&
                       !cluster_.checker.any_transaction_open();
    quiet = rests ? quiet + 1 : 0;
  }
  cluster_.checker.check_all();
}

}  // namespace highwater::lab
