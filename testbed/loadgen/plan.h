#pragma once

// Turns what the user asked for into the variants to run. Every failure is a usage error.

#include <string>
#include <vector>

#include "testbed/loadgen/workload.h"

namespace highwater::loadgen {

struct BenchPlanRequest {
  Properties options;   // By the flag's name without its dashes: "record-size", "rate", ...
  Properties settings;  // Of the producer, the topic or the brokers.
  std::vector<std::string> comparisons;  // Each is KEY=VALUE,VALUE...
  std::string fault;
};

struct Variant {
  std::string name;
  BenchWorkload workload;  // Without the cluster's address.
  Properties producer_settings;
  Properties topic_settings;
  std::optional<int> replicas;
  Duration rtt{};
  std::string name_without_rate;  // Variants that share it lie on one curve of latency and load.

  // At most one of these, and only if clusters are compared.
  std::string directory;
  std::string bootstrap;
};

struct BenchPlan {
  std::vector<Variant> variants;  // Every combination of the compared values.
  Properties broker_settings;
  std::string fault;

  static Result<BenchPlan> make(const BenchPlanRequest& request);

  bool needs_control() const;
  bool compares_clusters() const;
};

Result<int64_t> parse_size(std::string_view text);  // "100", "100B", "16KiB" or "1MB".

}  // namespace highwater::loadgen
