#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "base/world/random.h"
#include "testbed/loadgen/latency_histogram.h"
#include "testbed/loadgen/payload.h"
#include "testbed/loadgen/plan.h"
#include "testbed/loadgen/read_back.h"
#include "testbed/loadgen/report.h"
#include "testbed/loadgen/results.h"
#include "testbed/loadgen/schedule.h"
#include "testbed/loadgen/summary.h"

namespace highwater::loadgen {
namespace {

TEST(LatencyHistogram, APercentileIsNeverBelowTheTrueOneAndWithinOnePercentOfIt) {
  Random random(1);
  std::vector<Duration> all;
  LatencyHistogram halves[2];
  for (int i = 0; i < 10'000; ++i) {
    all.emplace_back(random.below(uint64_t{2} << random.below(36)));
    halves[i % 2].add(all.back());
  }
  std::ranges::sort(all);
  LatencyHistogram& whole = halves[0];
  whole.add(halves[1]);

  EXPECT_EQ(whole.count(), 10'000);
  EXPECT_EQ(whole.max(), all.back());
  for (int rank = 1; rank <= 10'000; rank += 9) {
    const int64_t exact = all[rank - 1].count();
    EXPECT_GE(whole.percentile(rank / 100.0).count(), exact);
    EXPECT_LE(whole.percentile(rank / 100.0).count(), exact + exact / 100);
  }
}

TEST(LatencyHistogram, OneSlowRecordInAThousandIsBeyondTheHighestPercentile) {
  LatencyHistogram histogram;
  EXPECT_EQ(histogram.percentile(50), 0us);
  histogram.add(100us, 999);
  histogram.add(5s);
  EXPECT_EQ(histogram.percentile(99.9), 100us);
  EXPECT_EQ(histogram.percentile(100), 5s);
}

TEST(Schedule, ProducersTakeEvenTurnsAndNeverDrift) {
  const Instant start(5s);
  const Schedule second_of_four{start, 1000, 4, 1};
  EXPECT_EQ(second_of_four.due(0), start + 1ms);
  EXPECT_EQ(second_of_four.due(1), start + 5ms);
  EXPECT_EQ((Schedule{start, 3}.due(3 * 86'400)), start + 24h);
  EXPECT_EQ((Schedule{start, 100'000'000}.count_before(start + 24h)), 8'640'000'000'000);
}

TEST(Schedule, CountsJustTheRecordsThatAreDueBeforeATime) {
  Random random(1);
  for (int i = 0; i < 10'000; ++i) {
    const int producers = static_cast<int>(random.between(1, 9));
    const Schedule schedule{Instant(1s), random.between(1, int64_t{2} << random.below(23)),
                            producers, static_cast<int>(random.below(producers))};
    const Instant time(random.between(0s, 5s));
    const int64_t count = schedule.count_before(time);
    ASSERT_GE(schedule.due(count), time);
    ASSERT_TRUE(count == 0 || schedule.due(count - 1) < time);
  }
}

TEST(Payload, NoticesAnyChangeToAValuesIdentityOrLetters) {
  Payload payload(64);
  const RecordStamp stamp{999, int64_t{1} << 40, Instant(7s)};
  const std::string value(payload.write(stamp));
  EXPECT_EQ(Payload(64).read(value), stamp);
  EXPECT_FALSE(payload.read(value.substr(1)));
  for (const size_t at : {0, 7, 16, 63}) {
    std::string changed = value;
    changed[at] ^= 1;
    EXPECT_FALSE(payload.read(changed)) << at;
  }
}

TEST(Serials, AgreesWithAPlainSet) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    Serials serials[2];
    std::set<int64_t> plain[2];
    for (int i = 0; i < 30; ++i) {
      const int64_t from = random.between(0, 60);
      const int64_t to = from + random.between(0, 6);
      int64_t held = 0;
      for (int64_t serial = from; serial < to; ++serial)
        held += !plain[i % 2].insert(serial).second;
      ASSERT_EQ(serials[i % 2].add(from, to), held);
    }
    ASSERT_EQ(serials[0].size(), std::ssize(plain[0]));
    ASSERT_EQ(
        serials[0].count_not_in(serials[1]),
        std::ranges::count_if(plain[0], [&](int64_t one) { return !plain[1].contains(one); }));
  }
}

// One producer has had records 0 to 4 acknowledged.
struct FiveRecords : testing::Test {
  FiveRecords() {
    for (int serial = 0; serial < 5; ++serial) check.on_acknowledged(0, serial);
  }

  void read(int64_t offset, std::initializer_list<int64_t> serials) {
    for (const int64_t serial : serials) check.on_read(kOnly, Offset(offset++), 0, serial);
  }

  static constexpr PartitionIndex kOnly{0};
  ReadBack check{1, 1};
};

TEST_F(FiveRecords, OneThatWasNeverAcknowledgedMayBeThereToo) {
  read(0, {0, 1, 2, 3, 4, 5});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5}));
}

TEST_F(FiveRecords, AGapAndAMissingEndAreLost) {
  read(0, {0, 2, 3});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5, .lost = 2}));
}

TEST_F(FiveRecords, RepeatsAndLatecomersAreToldApart) {
  read(0, {0, 1, 3, 4, 1, 2, 3});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5, .duplicated = 2, .reordered = 1}));
}

TEST_F(FiveRecords, WhatWasReadAndThenTruncatedIsLostUnlessItIsWrittenAgain) {
  read(0, {0, 1, 2, 3, 4});
  check.on_truncated(kOnly, Offset(2));
  read(2, {4});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5, .lost = 2}));
}

TEST_F(FiveRecords, RetentionExcusesOnlyAsManyAsItTook) {
  check.on_skipped(kOnly, 2);
  read(2, {2, 4});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5, .lost = 1, .unchecked = 2}));
}

TEST_F(FiveRecords, MoreOffsetsThanRecordsAreDuplicatesEvenIfRetentionTookThem) {
  check.on_skipped(kOnly, 5);
  read(5, {3, 4});
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 5, .unchecked = 3, .duplicated = 2}));

  check.on_failed(0);  // It may have been written.
  EXPECT_EQ(check.findings().duplicated, 1);
}

TEST(ReadBack, MarkersThatRetentionTookAreNoDuplicates) {
  ReadBack check(1, 1, OffsetsHold::markers_too);
  check.on_acknowledged(0, 0);
  check.on_skipped(PartitionIndex(0), 2);
  EXPECT_EQ(check.findings(), (ReadBackCounts{.acknowledged = 1, .unchecked = 1}));
}

TEST(ReadBack, ARecordInAnotherPartitionOrOfNoProducerIsDamaged) {
  ReadBack check(2, 2);
  check.on_read(PartitionIndex(0), Offset(0), 1, 0);
  check.on_read(PartitionIndex(0), Offset(1), 2, 0);
  EXPECT_EQ(check.findings(), (ReadBackCounts{.damaged = 2}));
}

TEST(Results, OnlyAFaultExcusesLossAndNothingExcusesDamage) {
  const auto breach = [](const ReadBackCounts& findings, const std::string& fault) {
    return Results{"", fault, {{{.name = "a"}, {{.findings = findings}}}}}.breach();
  };
  EXPECT_EQ(breach({.unchecked = 1}, ""), std::nullopt);
  EXPECT_EQ(breach({.lost = 3}, ""), "a: 3 records were lost");
  EXPECT_NE(breach({.duplicated = 1}, ""), std::nullopt);
  EXPECT_EQ(breach({.lost = 3}, "kill 1"), std::nullopt);
  EXPECT_EQ(breach({.damaged = 2}, "kill 1"), "a: 2 records were damaged");
}

// A run of one second for each of the rates, whose longest pause in ms is a tenth of its rate.
VariantResult variant_with_rates(const std::string& name, const std::vector<int>& rates) {
  VariantResult result{.variant = {.name = name}};
  for (const int rate : rates) {
    result.runs.push_back({.measurements = {.from = Instant(),
                                            .to = Instant() + 1s,
                                            .acknowledged = rate,
                                            .longest_pause = rate * 100us}});
  }
  return result;
}

TEST(Results, SayHowEachVariantDiffersFromTheFirstAndWhetherThatMayBeNoise) {
  const Results results{.variants = {variant_with_rates("a", {900, 1000, 1200}),
                                     variant_with_rates("b", {1300, 1100, 1150}),
                                     variant_with_rates("c", {500, 600, 899}),
                                     variant_with_rates("d", {3000})}};
  const std::vector<TitledTable> tables = differences_of(results);
  ASSERT_EQ(tables.size(), 3);
  EXPECT_EQ(tables[0].title, "b against a");
  using testing::ElementsAre;
  EXPECT_THAT(tables[0].table[1], ElementsAre("records/s", "+15.0%", "overlap: this may be noise"));
  EXPECT_THAT(tables[1].table[1], ElementsAre("records/s", "-40.0%", "do not overlap"));
  EXPECT_THAT(tables[2].table[1], ElementsAre("records/s", "3.00 times", "unknown: use --repeat"));
  EXPECT_THAT(summary_text(results), testing::HasSubstr("c against a"));
}

TEST(Results, TheChartAndTheTableGiveTheSameLongestPause) {
  const std::string html = report_html({.variants = {variant_with_rates("a", {200, 300, 900})}});
  EXPECT_THAT(html, testing::HasSubstr(">30.0 (20.0-90.0)</text>"));
  EXPECT_THAT(html, testing::HasSubstr("<td>30.0 (20.0-90.0)</td>"));
}

// The text of each match's first group.
std::vector<std::string> matches_in(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

TEST(Report, PlotsLatencyAgainstTheRatesWithACurveForEachOtherChoice) {
  const BenchPlan plan = BenchPlan::make({.comparisons = {"rate=1000,100,max", "dir=a,b"}}).value();
  Results results;
  for (const Variant& variant : plan.variants) {
    const bool overloaded = variant.name == "rate=1000 dir=b";
    VariantResult& result =
        results.variants.emplace_back(variant_with_rates("", {overloaded ? 500 : 1000}));
    result.variant = variant;
    result.runs[0].measurements.acknowledgement.add(overloaded ? 100ms : 1ms);
  }
  const std::string html = report_html(results);
  const size_t from = html.find("p99 against offered load");
  const std::string plot = html.substr(from, html.find("</svg>", from) - from);

  using testing::ElementsAre;
  // From the bottom left corner, along the bottom and to the top right one.
  EXPECT_THAT(matches_in(plot, "points=\"([^\"]*)"),
              ElementsAre("72.0,256.0 496.0,256.0 ", "72.0,256.0 496.0,30.0 "));
  EXPECT_THAT(matches_in(plot, "hollow\"[^>]*><title>([^<]*)"),
              ElementsAre("rate=1000 dir=b: 100 ms"));
}

TEST(BenchPlan, CombinesComparisonsAndGivesEachSettingToItsOwner) {
  const BenchPlan plan =
      BenchPlan::make({.options = {{"record-size", "2kib"}},
                       .settings = {{"compression.type", "lz4"},
                                    {"topic.compression.type", "zstd"},
                                    {"broker.num.partitions", "2"}},
                       .comparisons = {"Acks=1,all", "flush.messages=1", "rtt=0,2ms"}})
          .value();
  ASSERT_EQ(plan.variants.size(), 4);
  const Variant& second = plan.variants[1];
  EXPECT_EQ(second.name, "acks=1 flush.messages=1 rtt=2ms");
  EXPECT_EQ(second.rtt, 2ms);
  EXPECT_EQ(second.workload.record_bytes, 2048);
  EXPECT_EQ(second.workload.producer.acks, kafka::Acks::leader);
  EXPECT_EQ(second.workload.producer.compression, kafka::Codec::lz4);
  EXPECT_EQ(second.topic_settings.at("compression.type"), "zstd");
  EXPECT_EQ(second.topic_settings.at("flush.messages"), "1");
  EXPECT_EQ(plan.broker_settings, (Properties{{"num.partitions", "2"}}));
  EXPECT_TRUE(plan.needs_control());
}

}  // namespace
}  // namespace highwater::loadgen
