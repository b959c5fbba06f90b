#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cli/client_command.h"
#include "cli/connection_options.h"
#include "testbed/live/cluster/local_cluster.h"
#include "testbed/loadgen/report.h"
#include "testbed/loadgen/summary.h"
#include "testbed/loadgen/variant_runner.h"

namespace highwater::cli {
namespace {

// By the directory or the address that a variant names, which is empty if they share one cluster.
using BenchClusters = std::map<std::string, std::unique_ptr<loadgen::BenchCluster>>;

std::string place_of(const loadgen::Variant& variant) {
  return variant.directory + variant.bootstrap;
}

class BenchCommand final : public Command {
 public:
  Usage usage() override {
    const auto shaping = [this](const std::string& name, std::string value, std::string help) {
      return Option{"--" + name, std::move(value), &request_.options[name], std::move(help)};
    };
    return {
        .name = "bench",
        .summary = "Measure throughput and latency, and read the records back",
        .options =
            {{"--compare", "KEY=VALUE,VALUE...", &request_.comparisons,
              "Variants that take turns: any producer or topic setting, or an option such as rate "
              "or dir"},
             shaping("record-size", "SIZE", "Bytes in each record's value (default: 1KiB)"),
             shaping("rate", "N|max",
                     "Records a second, timed from when each is due (default: max)"),
             shaping("partitions", "N", "Of the topic (default: 6)"),
             shaping("producers", "N",
                     "Each has a connection and one partition (default: one for each, up to 64)"),
             shaping("replicas", "N", "Of each partition (default: 3, or all brokers if fewer)"),
             shaping("transaction-size", "N",
                     "Commit after so many records (default: 0, for none)"),
             shaping("reader", "during|after",
                     "Read while the producers write, or once they are done (default: during)"),
             shaping("warmup", "D", "Load before each run that does not count (default: 2s)"),
             shaping("duration", "D", "Of each run (default: 5s)"),
             {"--repeat", "N", &repeat_, "Runs of each variant (default: 3)", 1, 1000},
             shaping("rtt", "D", "Add this to every round trip, of clients and between nodes"),
             {"--fault", "FAULT", &request_.fault, "Apply it a third of the way into each run"},
             set_option(assignments_,
                        "A producer or topic setting; broker.KEY for a temporary cluster"),
             shaping("topic", "NAME", "Created and deleted for each run (default: bench)"),
             {"--dir", "DIR", &directory_,
              "A running cluster (default: $HIGHWATER_DIR or ./highwater-data, else a temporary "
              "one)"},
             {"--bootstrap-server", "HOST:PORT,...", &bootstrap_, "Any cluster, in place of --dir"},
             command_config_option(command_config_),
             {"--report", "FILE.html", &report_, "Also write one page with plots"},
             json_option(json_)},
        .examples = {"highwater bench --compare acks=0,1,all --rtt 1ms --report acks.html",
                     "highwater bench --compare acks=1,all --fault 'kill leader:bench/0'",
                     "highwater bench --compare rate=1000,10000,100000 --report load.html",
                     "highwater bench --bootstrap-server localhost:9092 --rate 5000"}};
  }

  int run() override {
    std::signal(SIGPIPE, SIG_IGN);  // When its reader is gone, it still cleans up.
    const Answer<> outcome = execute();
    if (outcome) return kSuccess;
    const client::Failure& cause = outcome.error();
    return complain(cause.code == ErrorCode::invalid_config ? kWrongUsage : kFailure,
                    cause.message);
  }

 private:
  Answer<> execute() {
    const auto plan = make_plan();
    TRY(plan);
    TRY(check_report_can_be_written());
    catch_interrupts();
    allow_many_connections();
    const auto clusters = find_clusters(*plan);
    TRY(clusters);
    const auto results = measure(*plan, *clusters);
    show_progress("");
    TRY(results);

    print(json_ ? loadgen::summary_json(*results) : loadgen::summary_text(*results));
    if (!report_.empty() && !(std::ofstream(report_) << loadgen::report_html(*results)).flush()) {
      return gave_up("cannot write {}: {}", report_, os::error_text());
    }
    if (const auto breach = results->breach()) return gave_up("{}", *breach);
    return {};
  }

  Answer<loadgen::BenchPlan> make_plan() {
    if (!directory_.empty() && !bootstrap_.empty()) {
      return wrong_usage("--dir and --bootstrap-server exclude each other");
    }
    const bool names_cluster = !directory_.empty() || !bootstrap_.empty();
    auto from_file = read_command_config(command_config_);
    if (!from_file) return wrong_usage("{}", from_file.error().message);
    connection_ = std::move(*from_file);
    const auto address = connection_.extract("bootstrap.servers");
    if (address && !names_cluster) bootstrap_ = address.mapped();
    const auto settings = read_assignments(assignments_);
    TRY(settings);
    request_.settings = *settings;
    std::erase_if(request_.options, [](const auto& option) { return option.second.empty(); });
    auto plan = loadgen::BenchPlan::make(request_);
    if (!plan) return wrong_usage("{}", plan.error().message);
    if (plan->compares_clusters() && names_cluster) {
      return wrong_usage("--compare names the clusters, so leave out --dir and --bootstrap-server");
    }
    return std::move(*plan);
  }

  // Now, and not after minutes of measuring.
  Answer<> check_report_can_be_written() const {
    if (report_.empty()) return {};
    const bool existed = cluster::file_exists(report_);
    if (!std::ofstream(report_, std::ios::app)) {
      return wrong_usage("--report: cannot write {}: {}", report_, os::error_text());
    }
    if (!existed) ::unlink(report_.c_str());
    return {};
  }

  static void allow_many_connections() {
    if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      ::setrlimit(RLIMIT_NOFILE, &files);
    }
  }

  Answer<BenchClusters> find_clusters(const loadgen::BenchPlan& plan) const {
    BenchClusters clusters;
    for (const loadgen::Variant& variant : plan.variants) {
      if (clusters.contains(place_of(variant))) continue;
      auto found = plan.compares_clusters()
                       ? find_cluster(plan, variant.directory, variant.bootstrap)
                       : find_cluster(plan, directory_, bootstrap_);
      TRY(found);
      clusters[place_of(variant)] = std::move(*found);
    }
    return clusters;
  }

  Answer<std::unique_ptr<loadgen::BenchCluster>> find_cluster(const loadgen::BenchPlan& plan,
                                                              const std::string& directory,
                                                              const std::string& bootstrap) const {
    const auto usual = cluster::LocalCluster::open(DirectoryOption().path());
    const bool temporary =
        bootstrap.empty() && directory.empty() && !(usual && usual->is_running());
    auto found = temporary            ? loadgen::BenchCluster::start(plan.broker_settings)
                 : !bootstrap.empty() ? loadgen::BenchCluster::at(bootstrap)
                 : !directory.empty()
                     ? loadgen::BenchCluster::in(std::filesystem::absolute(directory))
                     : loadgen::BenchCluster::in(usual->layout.directory);
    if (!found && found.error().wrong_request) return wrong_usage("{}", found.error().message);
    if (!found) return gave_up("{}", found.error().message);

    (*found)->connection = overlay_connection((*found)->connection, connection_);

    const std::string& which = (*found)->description();
    if (!temporary && !plan.broker_settings.empty()) {
      return wrong_usage("broker settings are for a temporary cluster, and this is {}", which);
    }
    if (plan.needs_control() && !(*found)->has_control()) {
      return wrong_usage(
          "--rtt and --fault need a cluster of `highwater up`, named by its "
          "directory, and this is {}",
          which);
    }
    if ((*found)->stores_in_memory())
      warn("the cluster stores in memory, where fsync costs nothing");
    return std::move(*found);
  }

  static Answer<client::Admin> admin_of(const loadgen::BenchCluster& bench_cluster) {
    const auto admin_waiting = [&](const char* millis) {
      Properties settings = bench_cluster.connection;
      settings.insert(
          {{"socket.connection.setup.timeout.ms", "3000"}, {"default.api.timeout.ms", millis}});
      return client::Admin::create(settings);
    };
    // Silence at first is more often a wrong address than an outage.
    auto admin = admin_waiting("10000");
    TRY(admin);
    TRY(admin->describe_cluster());
    return admin_waiting("60000");
  }

  Answer<loadgen::Results> measure(const loadgen::BenchPlan& plan,
                                   const BenchClusters& clusters) const {
    std::map<std::string, client::Admin> admins;
    std::vector<std::string> descriptions;
    for (const auto& [place, bench_cluster] : clusters) {
      auto admin = admin_of(*bench_cluster);
      TRY(admin);
      admins.emplace(place, std::move(*admin));
      descriptions.push_back(bench_cluster->description());
    }

    loadgen::Results results{fmt::format("{}", fmt::join(descriptions, " and ")), plan.fault};
    for (const loadgen::Variant& variant : plan.variants) results.variants.push_back({variant});
    // In turns, so that a drift in the machine's speed falls on every variant.
    const size_t runs = repeat_.value_or(3) * plan.variants.size();
    for (size_t number = 0; number < runs; ++number) {
      loadgen::VariantResult& result = results.variants[number % plan.variants.size()];
      const auto go_on = [&](std::string_view stage) {
        show_progress(fmt::format("run {} of {}: {}", number + 1, runs, stage));
        return !interrupted();
      };
      const std::string place = place_of(result.variant);
      auto run = loadgen::VariantRunner{*clusters.at(place), admins.at(place), result.variant,
                                        plan.fault, go_on}
                     .run();
      TRY(run);
      result.runs.push_back(std::move(*run));
    }
    return results;
  }

  static void show_progress(const std::string& line) {
    if (::isatty(STDERR_FILENO) == 1) std::fprintf(stderr, "\r\033[K%s", line.c_str());
  }

  loadgen::BenchPlanRequest request_;
  std::vector<std::string> assignments_;
  std::optional<int> repeat_;
  std::string directory_;
  std::string bootstrap_;
  std::string command_config_;
  Properties connection_;  // From that file.
  std::string report_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace highwater::cli
