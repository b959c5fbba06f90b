// Whole runs on a simulated cluster, where the true figures are known.

#include "testbed/loadgen/load.h"

#include "tests/unit/client/app.h"

namespace highwater::loadgen {
namespace {

using sim::Story;

// 200 records in one second of warm-up, and 600 in three measured ones.
class Benchmark : client::App {
 public:
  Benchmark(Story& cluster, const Properties& settings, BenchWorkload workload = {.rate = 200})
      : App(cluster, "benchmark") {
    workload.partitions = 1;
    workload.producers = 2;
    workload.record_bytes = 32;
    workload.warmup = 1s;
    workload.duration = 3s;
    Properties all = with_bootstrap(settings);
    all["linger.ms"] = "0";
    workload.producer = client::ProducerSettings::parse(all).value();
    process_->run([&] { load_.emplace(environment(), workload); });
    cluster.run_until([&] { return measurements().from != Instant::max(); });
    cluster.run_for(workload.warmup);
  }
  ~Benchmark() { process_->end(); }

  const Measurements& measurements() const { return load_->measurements(); }

  ReadBackCounts finish() {
    CHECK(cluster_.run_until([&] { return load_->outcome().has_value(); }, 10min));
    EXPECT_OK(*load_->outcome());
    return load_->outcome()->value_or(ReadBackCounts());
  }

 private:
  std::optional<Load> load_;
};

const Properties kOneAtATime{{"batch.size", "0"}, {"max.in.flight.requests.per.connection", "1"}};

TEST(Load, AFixedRateIsMetAndOnlyTheMeasuredTimeCounts) {
  Story cluster;
  cluster.create_partition("bench");
  Benchmark benchmark(cluster, {});

  EXPECT_EQ(benchmark.finish(), (ReadBackCounts{.acknowledged = 800}));
  EXPECT_EQ(benchmark.measurements().acknowledgement.count(), 600);
  EXPECT_EQ(benchmark.measurements().end_to_end.count(), 600);
  EXPECT_NEAR(benchmark.measurements().acknowledged, 600, 3);
  EXPECT_LT(benchmark.measurements().longest_pause, 50ms);
}

// Timed from when they were sent, only two records would have been slow.
TEST(Load, AStallCountsForEveryRecordThatWasDueInIt) {
  Story cluster;
  cluster.create_partition("bench");
  Benchmark benchmark(cluster, kOneAtATime);
  cluster.fault("pause 1 --for 900ms");

  EXPECT_EQ(benchmark.finish(), (ReadBackCounts{.acknowledged = 800}));
  EXPECT_GT(benchmark.measurements().acknowledgement.percentile(90), 590ms);
  EXPECT_NEAR(benchmark.measurements().longest_pause / 1ms, 900, 30);
}

TEST(Load, RecordsThatAreNeverSentStillCountAsLate) {
  Story cluster;
  cluster.create_partition("bench");
  Benchmark benchmark(cluster, kOneAtATime);
  cluster.fault("delay 1 --by 100ms --from brokers");

  const ReadBackCounts findings = benchmark.finish();
  EXPECT_GT(benchmark.measurements().unsent, 400);
  EXPECT_EQ(findings.acknowledged + benchmark.measurements().unsent, 800);
  EXPECT_EQ(benchmark.measurements().acknowledgement.count(), 600);
  EXPECT_GT(benchmark.measurements().acknowledgement.percentile(50), 5s);
}

ReadBackCounts with_a_leader_cut_off_and_killed(const std::string& acks,
                                                ReaderTiming reader = ReaderTiming::during) {
  Story cluster;
  cluster.create_partition("bench");
  Benchmark benchmark(cluster, {{"acks", acks}}, {.rate = 200, .reader = reader});
  cluster.fault("isolate 1 --from brokers");
  cluster.run_for(500ms);
  cluster.fault("kill 1");
  return benchmark.finish();
}

TEST(Load, FindsWhatOnlyADeadLeaderHadAcknowledged) {
  EXPECT_NEAR(with_a_leader_cut_off_and_killed("1").lost, 100, 3);
  EXPECT_EQ(with_a_leader_cut_off_and_killed("all"), (ReadBackCounts{.acknowledged = 800}));
}

TEST(Load, AReaderAfterTheRunFindsThatToo) {
  EXPECT_NEAR(with_a_leader_cut_off_and_killed("1", ReaderTiming::after).lost, 100, 3);
  EXPECT_EQ(with_a_leader_cut_off_and_killed("all", ReaderTiming::after),
            (ReadBackCounts{.acknowledged = 800}));
}

TEST(Load, ARecordInATransactionWaitsForTheCommit) {
  Story cluster;
  cluster.create_partition("bench");
  Benchmark benchmark(cluster, {{"transactional.id", "t"}},
                      {.rate = 200, .transaction_records = 30});

  EXPECT_EQ(benchmark.finish(), (ReadBackCounts{.acknowledged = 800}));
  // Each producer has one in 10 ms.
  EXPECT_GT(benchmark.measurements().acknowledgement.max(), 290ms);
}

}  // namespace
}  // namespace highwater::loadgen
