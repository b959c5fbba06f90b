#include "testbed/faults/fault.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/duration_text.h"
#include "base/setting_text.h"

namespace highwater {
namespace {

// In the order of their enumerators.
constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"kill", "stop", "start", "restart", "pause", "resume", "power-cut", "wipe", "corrupt",
     "isolate", "cut", "reset", "delay", "slow-disk", "disk-full", "disk-error", "clock", "heal"});
constexpr auto kOthersNames =
    std::to_array<std::string_view>({"peers", "controllers", "brokers", "clients", "all"});

template <class Enum>
Result<Enum> parse_name(std::string_view word, const auto& names) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end())
    return fail("{} is none of {}", in_quotes(word), fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

std::optional<int32_t> parse_small(std::string_view text) {
  const auto number = parse_integer(text);
  if (!number || *number < -INT32_MAX || *number > INT32_MAX) return std::nullopt;
  return static_cast<int32_t>(*number);
}

Result<Target> parse_target(std::string_view word) {
  if (word == "all") return Target{Target::Kind::all};
  if (word == "controller") return Target{Target::Kind::controller};
  if (const auto id = parse_small(word)) return Target{Target::Kind::node, NodeId(*id)};

  const size_t colon = word.find(':');
  const size_t slash = word.rfind('/');
  const std::string_view role = word.substr(0, colon);
  const auto index =
      slash == std::string_view::npos ? std::nullopt : parse_small(word.substr(slash + 1));
  if ((role != "leader" && role != "follower") || !index) {
    return fail(
        "{} is not a node id, leader:TOPIC/PARTITION, follower:TOPIC/PARTITION, controller or all",
        in_quotes(word));
  }
  return Target{role == "leader" ? Target::Kind::leader : Target::Kind::follower,
                kNoNode,
                {std::string(word.substr(colon + 1, slash - colon - 1)), PartitionIndex(*index)}};
}

Result<> parse_option(const std::string& option, const std::string& value, Fault& fault) {
  if (option == "--from") {
    const auto others = parse_name<Fault::Others>(value, kOthersNames);
    TRY(others);
    fault.from = *others;
    return {};
  }
  if (option != "--by" && option != "--jitter" && option != "--for") {
    return fail("{} is none of --from, --one-way, --by, --jitter, --for", in_quotes(option));
  }
  const auto duration = parse_duration(value);
  TRY(duration);
  if (*duration < Duration::zero() && (fault.kind != Fault::Kind::clock || option != "--by")) {
    return fail("{} cannot be negative", option);
  }
  (option == "--by"       ? fault.by
   : option == "--jitter" ? fault.jitter
                          : fault.lasts.emplace()) = *duration;
  return {};
}

}  // namespace

Result<Fault> Fault::parse(std::string_view words) {
  std::istringstream stream{std::string(words)};
  std::string name;
  stream >> name;
  const auto kind = parse_name<Kind>(name, kFaultNames);
  TRY(kind);
  Fault fault{.kind = *kind};
  for (std::string word; stream >> word;) {
    if (word == "--one-way") {
      fault.one_way = true;
    } else if (word.starts_with("--")) {
      std::string value;
      stream >> value;
      TRY(parse_option(word, value, fault));
    } else {
      const auto target = parse_target(word);
      TRY(target);
      fault.targets.push_back(*target);
    }
  }
  if (fault.kind == Kind::cut && fault.targets.size() != 2) return fail("cut takes two targets");
  if (fault.kind != Kind::heal && fault.targets.empty()) return fail("{} needs a target", name);
  return fault;
}

}  // namespace highwater
