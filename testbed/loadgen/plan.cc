#include "testbed/loadgen/plan.h"

#include <algorithm>
#include <array>

#include "base/duration_text.h"
#include "base/strings.h"
#include "config/topic_settings.h"
#include "testbed/loadgen/payload.h"

namespace highwater::loadgen {
namespace {

constexpr size_t kMaxVariants = 64;
constexpr int64_t kMaxRecordBytes = 64 << 20;
constexpr int64_t kMaxDefaultProducers = 64;

constexpr auto kComparableOptions = std::to_array<std::string_view>(
    {"record-size", "rate", "partitions", "producers", "replicas", "transaction-size", "rtt",
     "reader", "dir", "bootstrap-server"});

// Lingering would hide the broker behind the producer's own wait.
const Properties kProducerDefaults{{"linger.ms", "0"}, {"client.id", "highwater-bench"}};

// Writing to pages that were just freed is several times faster than to fresh ones, so a log that
// only grew would measure the machine's memory.
const Properties kTopicDefaults{{"segment.bytes", "16777216"}, {"retention.bytes", "33554432"}};

Result<int64_t> number_in(const Properties& options, const std::string& name, int64_t otherwise,
                          int64_t min, int64_t max) {
  if (!options.contains(name)) return otherwise;
  const auto number = parse_integer(options.at(name));
  if (number && *number >= min && *number <= max) return *number;
  return fail("--{}: expected an integer from {} to {}, not {}", name, min, max,
              in_quotes(options.at(name)));
}

Result<Duration> duration_in(const Properties& options, const std::string& name, Duration otherwise,
                             Duration min, std::chrono::seconds max) {
  if (!options.contains(name)) return otherwise;
  const std::string& text = options.at(name);
  auto duration = text == "0" ? Duration::zero() : parse_duration(text);
  if (!duration) return fail("--{}: {}", name, duration.error().message);
  if (*duration >= min && *duration <= max) return duration;
  return fail("--{}: expected {}ms to {}s, not {}", name, min / 1ms, max.count(), in_quotes(text));
}

Result<> apply_reader(BenchWorkload& workload, const std::string& when) {
  if (lower_case(when) == "during") return {};
  if (lower_case(when) != "after")
    return fail("--reader: expected during or after, not {}", in_quotes(when));
  if (workload.transaction_records > 0) {
    return fail(
        "--reader after counts deleted records by their offsets, which the markers of "
        "--transaction-size would spoil");
  }
  workload.reader = ReaderTiming::after;
  return {};
}

Result<> apply_options(Variant& variant, const Properties& options) {
  BenchWorkload& workload = variant.workload;
  const auto store = [](auto& field, const auto& value) -> Result<> {
    TRY(value);
    field = *value;
    return {};
  };
  TRY(store(workload.partitions, number_in(options, "partitions", workload.partitions, 1, 10'000)));
  const int64_t one_each = std::min<int64_t>(workload.partitions, kMaxDefaultProducers);
  TRY(store(workload.producers, number_in(options, "producers", one_each, 1, 1000)));
  TRY(store(workload.transaction_records, number_in(options, "transaction-size", 0, 0, 1'000'000)));
  TRY(store(workload.warmup, duration_in(options, "warmup", workload.warmup, 0s, 24h)));
  TRY(store(workload.duration, duration_in(options, "duration", workload.duration, 100ms, 24h)));
  TRY(store(variant.rtt, duration_in(options, "rtt", 0s, 0s, 1s)));
  if (options.contains("replicas")) {
    TRY(store(variant.replicas, number_in(options, "replicas", 0, 1, INT16_MAX)));
  }
  if (options.contains("rate") && lower_case(options.at("rate")) != "max") {
    const auto rate = number_in(options, "rate", 0, 1, 100'000'000);
    if (!rate) return fail("{}; or max", rate.error().message);
    workload.rate = *rate;
  }
  if (options.contains("record-size")) {
    const auto size = parse_size(options.at("record-size"));
    if (!size) return fail("--record-size: {}", size.error().message);
    if (*size < int64_t{Payload::kLeastBytes} || *size > kMaxRecordBytes) {
      return fail("--record-size: expected 16B, which a record's number and time take, to 64MiB");
    }
    workload.record_bytes = *size;
  }
  if (options.contains("reader")) TRY(apply_reader(workload, options.at("reader")));
  if (options.contains("dir")) variant.directory = options.at("dir");
  if (options.contains("bootstrap-server")) variant.bootstrap = options.at("bootstrap-server");
  if (!variant.directory.empty() && !variant.bootstrap.empty()) {
    return fail("--compare: dir and bootstrap-server exclude each other");
  }
  if (options.contains("topic")) workload.topic = options.at("topic");
  return {};
}

std::vector<std::string_view> names_in(const SettingTable& table) {
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const Setting& setting : table) names.push_back(setting.name);
  return names;
}

// A bare name that both have, such as compression.type, is the producer's.
Result<> apply_setting(Variant& variant, const std::string& key, const std::string& value) {
  // A variant's settings are printed in the results.
  if (const std::string dotted = "." + key;
      dotted.contains(".sasl.") || dotted.contains(".ssl.") || dotted.contains(".security.")) {
    return fail("{} is the same for all of a benchmark's clients; give it in --command-config",
                in_quotes(key));
  }
  client::ProducerSettings producer;
  TopicSettings topic;
  auto names = names_in(client::producer_setting_table(producer));
  std::ranges::copy(names_in(client::connection_setting_table(producer.connection)),
                    std::back_inserter(names));
  const auto topic_names = names_in(topic_setting_table(topic));

  if (key.starts_with("producer.")) {
    variant.producer_settings[key.substr(key.find('.') + 1)] = value;
  } else if (key.starts_with("topic.")) {
    variant.topic_settings[key.substr(key.find('.') + 1)] = value;  // The cluster is the judge.
  } else if (std::ranges::count(names, key) > 0) {
    variant.producer_settings[key] = value;
  } else if (std::ranges::count(topic_names, key) > 0) {
    TRY(topic.with({{key, value}}));
    variant.topic_settings[key] = value;
  } else {
    std::ranges::copy(topic_names, std::back_inserter(names));
    std::ranges::copy(kComparableOptions, std::back_inserter(names));
    const auto meant = nearest_name(key, names);
    return fail("{} is not a setting of a producer or a topic{}", in_quotes(key),
                meant && meant != key ? fmt::format("; did you mean {}?", *meant) : "");
  }
  return {};
}

Result<> settle_producer(Variant& variant) {
  BenchWorkload& workload = variant.workload;
  Properties settings = variant.producer_settings;
  if (settings.contains("bootstrap.servers")) return fail("use --bootstrap-server for the address");
  if (workload.transaction_records > 0) {
    settings.try_emplace("transactional.id", "highwater-" + workload.topic);
  } else if (settings.contains("transactional.id")) {
    return fail("transactional.id needs --transaction-size");
  }
  settings["bootstrap.servers"] = "127.0.0.1:1";  // Replaced once the cluster is known.
  const auto parsed = client::ProducerSettings::parse(settings);
  if (!parsed) return fail("{}", parsed.error().message);
  workload.producer = *parsed;
  if (std::cmp_greater_equal(workload.record_bytes, parsed->max_request_size)) {
    return fail("a record of {} bytes does not fit max.request.size={}", workload.record_bytes,
                parsed->max_request_size);
  }
  return {};
}

using Choices = std::vector<std::pair<std::string, std::string>>;

Result<Variant> make_variant(const BenchPlanRequest& request, const Choices& choices) {
  Variant variant{.producer_settings = kProducerDefaults, .topic_settings = kTopicDefaults};
  for (const auto& [key, value] : request.settings) {
    if (!key.starts_with("broker.")) TRY(apply_setting(variant, key, value));
  }
  Properties options = request.options;
  for (const auto& [key, value] : choices) {
    const auto extend = [choice = fmt::format("{}={}", key, value)](std::string& name) {
      name += name.empty() ? choice : " " + choice;
    };
    extend(variant.name);
    if (key != "rate") extend(variant.name_without_rate);
    if (std::ranges::count(kComparableOptions, key) > 0) {
      options[key] = value;
    } else {
      TRY(apply_setting(variant, key, value));
    }
  }
  TRY(apply_options(variant, options));
  TRY(settle_producer(variant));

  const auto policy = variant.topic_settings.find("cleanup.policy");
  variant.workload.keyed =
      policy != variant.topic_settings.end() && lower_case(policy->second).contains("compact");
  if (choices.empty()) {
    const int acks = static_cast<int>(variant.workload.producer.acks);
    variant.name = acks < 0 ? "acks=all" : fmt::format("acks={}", acks);
  }
  return variant;
}

Result<std::vector<Choices>> combine(const std::vector<std::string>& comparisons) {
  std::vector<Choices> combinations(1);
  for (const std::string_view comparison : comparisons) {
    const size_t equals = comparison.find('=');
    const std::string key = lower_case(trimmed(comparison.substr(0, equals)));
    const auto values =
        split_list(equals == std::string::npos ? "" : comparison.substr(equals + 1));
    if (key.empty() || values.empty()) {
      return fail("--compare: expected KEY=VALUE,VALUE..., not {}", in_quotes(comparison));
    }
    if (key.starts_with("broker.")) {
      return fail("--compare: the variants share one temporary cluster, so {} cannot differ",
                  in_quotes(key));
    }
    if (std::ranges::count(combinations.front(), key, &Choices::value_type::first) > 0) {
      return fail("--compare: {} is given twice", in_quotes(key));
    }
    if (combinations.size() * values.size() > kMaxVariants) {
      return fail("--compare: that makes more than {} variants", kMaxVariants);
    }
    for (const Choices& earlier : std::exchange(combinations, {})) {
      for (const auto value : values) combinations.emplace_back(earlier).emplace_back(key, value);
    }
  }
  return combinations;
}

}  // namespace

Result<int64_t> parse_size(std::string_view text) {
  const std::map<std::string, int64_t> units{{"", 1},          {"b", 1},          {"kb", 1000},
                                             {"kib", 1 << 10}, {"mb", 1'000'000}, {"mib", 1 << 20}};
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = parse_integer(text.substr(0, digits));
  const auto unit = units.find(lower_case(trimmed(text.substr(digits))));
  if (!number || *number > kMaxInt32 || unit == units.end()) {
    return fail("expected a size such as 100B, 1KiB or 1MB, not {}", in_quotes(text));
  }
  return *number * unit->second;
}

Result<BenchPlan> BenchPlan::make(const BenchPlanRequest& request) {
  BenchPlan plan{.fault = request.fault};
  for (const auto& [key, value] : request.settings) {
    if (key.starts_with("broker.")) plan.broker_settings[key.substr(key.find('.') + 1)] = value;
  }
  const auto combinations = combine(request.comparisons);
  TRY(combinations);
  for (const Choices& choices : *combinations) {
    auto variant = make_variant(request, choices);
    TRY(variant);
    plan.variants.push_back(std::move(*variant));
  }
  return plan;
}

bool BenchPlan::needs_control() const {
  return !fault.empty() ||
         std::ranges::any_of(variants, [](const Variant& variant) { return variant.rtt > 0s; });
}

bool BenchPlan::compares_clusters() const {
  return !variants.front().directory.empty() || !variants.front().bootstrap.empty();
}

}  // namespace highwater::loadgen
