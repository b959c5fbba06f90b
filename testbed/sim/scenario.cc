#include "testbed/sim/scenario.h"

#include <bit>

#include "base/plural.h"

namespace highwater::sim {
namespace {

void draw_timeouts(Random& random, NodeSettings& settings) {
  settings.session_timeout = draw_millis(random, 600ms, 4s);
  settings.heartbeat_interval = settings.session_timeout / random.between(4, 8);
  settings.replica_lag_time_max = draw_millis(random, 300ms, 5s);
  settings.election_timeout = draw_millis(random, 400ms, 1500ms);
  settings.recovery_wait = draw_millis(random, 10ms, 2s);
  settings.fence_on_refused_connection = random.percent(70);
  settings.leader_lease = random.percent(60);
  settings.leader_imbalance_check_interval = draw_millis(random, 200ms, 60s);
  settings.checkpoint_interval = draw_millis(random, 500ms, 20s);
  settings.retention_check_interval = draw_millis(random, 200ms, 3s);
}

void draw_storage(Random& random, NodeSettings& settings) {
  TopicSettings& topic = settings.topic_defaults;
  topic.segment_bytes = one_of(random, {500, 2000, 8000, 1 << 20});
  topic.index_interval_bytes = one_of(random, {0, 300, 4096});
  if (random.percent(20)) topic.segment_time = draw_millis(random, 500ms, 10s);
  if (topic.segment_bytes < 1000 || random.percent(25))
    topic.retention_bytes = random.between(0, 10'000);
  if (random.percent(15)) topic.retention_time = draw_millis(random, 500ms, 20s);
  if (random.percent(30)) topic.flush_messages = one_of(random, {1, 1, 7});
  if (random.percent(15)) topic.flush_time = draw_millis(random, 50ms, 5s);
  settings.replica_fetch_max_bytes = one_of(random, {1, 400, 1 << 20});
  settings.replica_fetch_response_max_bytes = one_of(random, {1, 10 << 20, 10 << 20});
  settings.entries_between_snapshots = one_of(random, {3, 20, 10'000});
  settings.scrub_bytes_per_second = one_of(random, {1 << 25, 1 << 26});
}

void draw_compaction(Random& random, NodeSettings& settings) {
  TopicSettings& topic = settings.topic_defaults;
  if (random.percent(30)) topic.cleanup = {.compacts = true, .deletes = random.percent(25)};
  topic.delete_retention_time = draw_millis(random, 100ms, 10s);
  topic.min_cleanable_dirty_ratio = one_of(random, {0.01, 0.5});
  if (random.percent(30)) topic.max_compaction_lag = draw_millis(random, 1s, 10s);
  settings.cleaner_backoff = draw_millis(random, 200ms, 5s);
  settings.cleaner_buffer_bytes = one_of(random, {1000, 1 << 20, 1 << 20});
}

void draw_coordinators(Random& random, Scenario& scenario) {
  NodeSettings& settings = scenario.settings;
  for (InternalTopicSettings* topic : {&settings.offsets_topic, &settings.transactions_topic}) {
    *topic = {one_of(random, {1, 1, 2}), scenario.replication_factor,
              one_of(random, {2000, 8000, 1 << 20})};
  }
  settings.transactions_topic_min_isr = scenario.lowest_min_isr;
  settings.coordinator_commit_timeout = draw_millis(random, 500ms, 5s);
  settings.groups.min_session_timeout = 100ms;
  settings.groups.initial_rebalance_delay = one_of(random, {0ms, 0ms, 300ms});
  settings.groups.offsets_retention_check_interval = draw_millis(random, 1s, 10s);
  // Near the last epoch, a transactional id soon moves to a new producer id.
  if (random.percent(20)) {
    settings.first_transactional_epoch =
        ProducerEpoch(static_cast<int16_t>(INT16_MAX - random.between(2, 30)));
  }
  if (!scenario.coordinators_forget) return;
  settings.groups.offsets_retention = draw_millis(random, 1s, 10s);
  settings.transactional_id_expiration = draw_millis(random, 2s, 10s);
}

void draw_group_protocols(Random& random, Scenario& scenario) {
  using enum Protocols;
  for (Protocols* protocols : {&scenario.group_protocols, &scenario.pipeline_protocols})
    *protocols = one_of(random, {classic, classic, classic, consumer, consumer, consumer, mixed});
  ConsumerGroupSettings& settings = scenario.settings.groups.consumer;
  settings.session_timeout = draw_millis(random, 800ms, 4s);
  settings.heartbeat_interval = settings.session_timeout / random.between(3, 9);
  settings.assignment_interval = one_of(random, {0ms, 300ms, 1000ms});
}

// Overrides whatever would keep a run from reaching its focus, or from being judged there.
void make_room_for_focus(Scenario& scenario) {
  if (scenario.focus == Focus::none) return;
  scenario.recreates_topics = scenario.clocks_leap = false;
  if (scenario.focus == Focus::transactions) {
    scenario.has_pipeline = true;
    scenario.has_group = scenario.producers_expire = scenario.coordinators_forget = false;
    return;
  }
  scenario.has_pipeline = scenario.has_group = scenario.cluster.combined = false;
  scenario.cluster.brokers = std::max(scenario.cluster.brokers, 3);
  scenario.replication_factor = std::max(scenario.replication_factor, 3);
  if (scenario.focus == Focus::controller_elections) scenario.cluster.controllers = 3;
}

}  // namespace

Duration draw_scale(Random& random, Duration least, Duration most) {
  const int doublings = static_cast<int>(std::bit_width(static_cast<uint64_t>(most / least)));
  const Duration low = least * (int64_t{1} << random.below(doublings));
  return random.between(low, std::min(2 * low, most));
}

Millis draw_millis(Random& random, Duration least, Duration most) {
  return std::chrono::ceil<Millis>(draw_scale(random, least, most));
}

Scenario Scenario::draw(Random& random) {
  Scenario scenario;
  ClusterOptions& cluster = scenario.cluster;
  if (random.percent(20)) cluster.descriptors = 12;
  cluster.seed = random.next();
  cluster.brokers = one_of(random, {1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5});
  cluster.controllers = one_of(random, {1, 1, 3, 3, 3, 3, 3, 3, 5});
  cluster.combined = cluster.controllers <= cluster.brokers && random.percent(25);
  scenario.network_latency = draw_scale(random, 100us, 10ms);
  scenario.disk_latency = draw_scale(random, 300us, 20ms);

  scenario.inputs = {"orders"};
  if (random.percent(15)) scenario.inputs.insert("payments");
  scenario.partitions = one_of(random, {1, 1, 1, 2});
  scenario.replication_factor =
      std::min(cluster.brokers, one_of(random, {1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5}));
  scenario.lowest_min_isr =
      std::min(scenario.replication_factor, one_of(random, {1, 2, 2, 2, 2, 3}));
  scenario.changes_min_isr = random.percent(25);
  scenario.recreates_topics = random.percent(10);
  scenario.deletes_records = random.percent(10);
  scenario.moves_replicas = random.percent(25);
  scenario.has_group = random.percent(25);
  scenario.has_pipeline = random.percent(35);
  scenario.producers_expire = random.percent(5);
  scenario.coordinators_forget = random.percent(10);
  scenario.clocks_leap = random.percent(12);
  if (random.percent(50)) scenario.longest_turn = draw_scale(random, 50us, 5ms);
  if (random.percent(28)) {
    scenario.focus = one_of(random, {Focus::controller_elections, Focus::leader_elections,
                                     Focus::transactions, Focus::transactions});
  }
  make_room_for_focus(scenario);
  // A slow link between combined nodes would be a fault for the controllers too.
  scenario.begins_with_flood =
      random.percent(6) && scenario.replication_factor > 1 && !cluster.combined;

  NodeSettings& settings = scenario.settings;
  draw_timeouts(random, settings);
  draw_storage(random, settings);
  draw_compaction(random, settings);
  draw_coordinators(random, scenario);
  settings.auto_create_topics = false;
  settings.topic_defaults.min_insync_replicas = scenario.lowest_min_isr;
  settings.topic_defaults.unclean_leader_election = random.percent(6);
  if (scenario.producers_expire) settings.producer_id_expiration = draw_millis(random, 1s, 5s);
  if (scenario.begins_with_flood) {
    // The link must be what makes a fetch slow, also if each append is synced.
    scenario.disk_latency = std::min<Duration>(scenario.disk_latency, 4ms);
    settings.replica_fetch_max_bytes = 400;
    settings.replica_lag_time_max = draw_millis(random, 3s, 5s);
  }

  Random limits(cluster.seed);
  if (limits.percent(15)) settings.limits.idle_time = draw_millis(limits, 200ms, 5s);
  if (limits.percent(5)) settings.limits.connections = 200;
  if (limits.percent(10)) {
    // With one iteration, deriving keys does not slow the run.
    cluster.login = {static_cast<SaslMechanism>(limits.below(3)), "app", "secret", 1};
  }
  draw_group_protocols(limits, scenario);

  cluster.configure = [shared = settings](NodeSettings& node) {
    NodeSettings own = std::exchange(node, shared);
    node.id = own.id;
    node.is_broker = own.is_broker;
    node.is_controller = own.is_controller;
    node.voters = own.voters;
    node.client_listeners = own.client_listeners;
    node.peer_listener = own.peer_listener;
  };
  return scenario;
}

std::set<std::string> Scenario::topics() const {
  std::set<std::string> all = inputs;
  if (has_pipeline) all.insert(kResults);
  return all;
}

std::string Scenario::describe() const {
  const TopicSettings& topic = settings.topic_defaults;
  return fmt::format(
      "{}, {}, {}, min.insync.replicas {}{}{}{}; sessions time out "
      "after {} ms and followers after {} ms",
      count_of(cluster.brokers, "broker"),
      count_of(cluster.controllers,
               cluster.combined ? "combined controller" : "separate controller"),
      count_of(replication_factor, "replica"), lowest_min_isr,
      topic.flush_messages == 1 ? ", flush.messages=1" : "",
      topic.unclean_leader_election ? ", unclean election" : "",
      topic.cleanup.compacts ? ", compaction" : "", settings.session_timeout.count(),
      settings.replica_lag_time_max.count());
}

}  // namespace highwater::sim
