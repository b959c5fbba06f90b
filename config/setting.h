#pragma once

// A row of a settings table. Parsing, validation, DescribeConfigs and the manual all follow from
// the rows, so a new setting is one field and one row.

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "base/time.h"
#include "config/descriptions.h"

namespace highwater {

inline constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
inline constexpr int64_t kMinInt64 = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();

// A value, tied to the field that holds it.
struct SettingValue {
  SettingType type = SettingType::string;
  std::string text;
  std::string accepts;  // Completes "expected ...".

  // Stores the value and returns its usual spelling, or nothing if it is not acceptable.
  std::function<std::optional<std::string>(std::string_view)> store;

  static SettingValue boolean(bool& field);
  static SettingValue integer(int32_t& field, int64_t min, int64_t max = kMaxInt32);
  static SettingValue integer(int64_t& field, int64_t min);
  static SettingValue integer(std::optional<int32_t>& field);
  static SettingValue time(Millis& field, int64_t min, int64_t max = kMaxInt32, Millis unit = 1ms);
  static SettingValue ratio(double& field);
  static SettingValue cleanup_policy(CleanupPolicy& field);
  static SettingValue string(std::string& field, SettingType type = SettingType::string);
  // It accepts anything, so no error quotes it, and it reports nothing.
  static SettingValue secret(std::string& field);

  // The names are in the order of the enumeration.
  template <class Enum>
  static SettingValue choice(Enum& field, std::vector<std::string_view> names) {
    return one_of(std::move(names), static_cast<size_t>(field),
                  [&field](size_t index) { field = static_cast<Enum>(index); });
  }

  // Values that are checked and reported, but that no field holds.
  static SettingValue unused_integer(int64_t initial, int64_t min, int64_t max = kMaxInt64);
  static SettingValue unused_boolean();
  static SettingValue unused_replica_list();
  static SettingValue only(std::string_view value, SettingType type, std::string_view reason);

  // The same, but refusing also a text for which `rule` is false. It gets the usual spelling too.
  SettingValue provided(bool (*rule)(std::string_view text, std::string_view usual)) const;

 private:
  static SettingValue one_of(std::vector<std::string_view> names, size_t current,
                             std::function<void(size_t)> chosen);
};

// A name that a setting has in a node's file.
struct SettingAlias {
  std::string_view name;
  int64_t scale = 1;  // 60'000 for minutes where the setting counts milliseconds.
};

// An internal one is described only where it is set.
enum class SettingKind { kafka, own, no_effect, internal };

// A request may set only what Kafka would take. A node's file, and a topic that is already stored,
// may hold any value whose meaning is clear.
enum class Strictness { as_kafka, lenient };

struct Setting {
  std::string_view name;
  SettingValue value;
  std::string_view doc;
  std::vector<SettingAlias> aliases = {};  // As in Kafka, the first that is given counts.
  SettingKind kind = SettingKind::kafka;
  SettingSource source = SettingSource::built_in;

  std::vector<SettingAlias> spellings() const;  // The name, then the aliases.
  std::string_view broker_level_name() const { return aliases.empty() ? name : aliases[0].name; }
};

using SettingTable = std::vector<Setting>;

// The rows refer to the fields of the argument, which must outlive them.
SettingTable topic_setting_table(TopicSettings& topic, Strictness strictness = Strictness::lenient);
SettingTable node_setting_table(NodeSettings& node);  // Without the defaults for topics.

// The names that a node accepts, if only with a warning.
bool is_known_setting(std::string_view key);
std::vector<std::string_view> known_setting_names();
bool has_effect(std::string_view key, const Properties& given);  // Then it gets no warning.

Result<> apply_topic_settings(SettingTable& table, const Properties& given,
                              SettingSource source = SettingSource::topic);

// Passes over the names that are not in the table.
Result<> apply_node_settings(SettingTable& table, const Properties& given, const Origins& origins);

// "FILE:LINE: KEY", or only the key if it came from no file.
std::string located_key(std::string_view key, const Origins& origins);

std::string unknown_setting_message(std::string_view key,
                                    const std::vector<std::string_view>& names);

}  // namespace highwater
