#include "config/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/strings.h"

namespace highwater {
namespace {

using StoredText = std::optional<std::string>;

SettingValue integer_value(int64_t current, int64_t min, int64_t max,
                           std::function<void(int64_t)> assign) {
  return {
      .type = max > kMaxInt32 ? SettingType::int64 : SettingType::int32,
      .text = std::to_string(current),
      .accepts = fmt::format("an integer{}{}", min == kMinInt64 ? "" : fmt::format(" from {}", min),
                             max == kMaxInt64 ? "" : fmt::format(" to {}", max)),
      .store = [=](std::string_view text) -> StoredText {
        const auto number = parse_integer(text);
        if (!number || *number < min || *number > max) return std::nullopt;
        assign(*number);
        return std::to_string(*number);
      }};
}

// As in Kafka, any negative log.retention.ms, .minutes or .hours means "no limit".
StoredText scaled_text(std::string_view text, SettingAlias spelling) {
  const auto number = parse_integer(text);
  const bool is_retention_time =
      spelling.name.starts_with("log.retention.") && !spelling.name.ends_with("bytes");
  const bool fits = spelling.scale == 1 || number >= INT32_MIN;  // Minutes and hours are an int.
  if (number && *number < 0) return std::string(is_retention_time && fits ? "-1" : text);
  if (spelling.scale == 1) return std::string(text);
  if (!number || *number > kMaxInt64 / spelling.scale) return std::nullopt;
  return std::to_string(*number * spelling.scale);
}

Result<> store_setting(Setting& setting, SettingAlias spelling, std::string_view text,
                       SettingSource source, const Origins& origins) {
  StoredText stored = scaled_text(trimmed(text), spelling);
  if (stored) stored = setting.value.store(*stored);
  if (!stored) {
    return fail("{}: expected {}, not {}", located_key(spelling.name, origins),
                setting.value.accepts, in_quotes(text));
  }
  setting.value.text = *stored;
  setting.source = source;
  return {};
}

}  // namespace

SettingValue SettingValue::one_of(std::vector<std::string_view> names, size_t current,
                                  std::function<void(size_t)> chosen) {
  return {.text = std::string(names[current]),
          .accepts = fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "),
                                 names.back()),
          .store = [=](std::string_view text) -> StoredText {
            const auto found = std::ranges::find(names, lower_case(text), lower_case);
            if (found == names.end()) return std::nullopt;
            chosen(found - names.begin());
            return std::string(*found);
          }};
}

SettingValue SettingValue::boolean(bool& field) {
  SettingValue value = choice(field, {"false", "true"});
  value.type = SettingType::boolean;
  return value;
}

SettingValue SettingValue::integer(int32_t& field, int64_t min, int64_t max) {
  return integer_value(field, min, max, [&field](int64_t n) { field = static_cast<int32_t>(n); });
}

SettingValue SettingValue::integer(int64_t& field, int64_t min) {
  return integer_value(field, min, kMaxInt64, [&field](int64_t n) { field = n; });
}

SettingValue SettingValue::integer(std::optional<int32_t>& field) {
  SettingValue value = integer_value(field.value_or(0), -kMaxInt32 - 1, kMaxInt32,
                                     [&field](int64_t n) { field = static_cast<int32_t>(n); });
  if (!field) value.text.clear();
  return value;
}

SettingValue SettingValue::time(Millis& field, int64_t min, int64_t max, Millis unit) {
  return integer_value(field / unit, min, max, [&field, unit](int64_t n) { field = n * unit; });
}

SettingValue SettingValue::string(std::string& field, SettingType type) {
  return {.type = type,
          .text = field,
          .accepts = "text",
          .store = [&field](std::string_view text) -> StoredText { return field = text; }};
}

SettingValue SettingValue::secret(std::string& field) {
  return {.accepts = "secret text", .store = [&field](std::string_view text) -> StoredText {
            field = text;
            return "";
          }};
}

SettingValue SettingValue::unused_integer(int64_t initial, int64_t min, int64_t max) {
  return integer_value(initial, min, max, [](int64_t) {});
}

SettingValue SettingValue::unused_boolean() {
  SettingValue value = one_of({"false", "true"}, 0, [](size_t) {});
  value.type = SettingType::boolean;
  return value;
}

SettingValue SettingValue::ratio(double& field) {
  return {.type = SettingType::float64,
          .text = fmt::format("{}", field),
          .accepts = "a number from 0 to 1",
          .store = [&field](std::string_view text) -> StoredText {
            // Java reads "0.5d" and "NaN", which no ratio exceeds, and hex only with an exponent.
            std::string number = text == "NaN" ? "1" : lower_case(text);
            if (number.ends_with('d') || number.ends_with('f')) number.pop_back();
            if (number.empty() || number.contains('x') != number.contains('p')) return std::nullopt;
            char* end = nullptr;
            const double ratio = std::strtod(number.c_str(), &end);
            if (!(end == std::to_address(number.end()) && ratio >= 0 && ratio <= 1))
              return std::nullopt;
            field = ratio;
            return fmt::format("{}", ratio);
          }};
}

// As in Kafka, an empty list keeps every record for ever.
SettingValue SettingValue::cleanup_policy(CleanupPolicy& field) {
  const std::string_view compact = field.compacts ? "compact" : "";
  const std::string_view deletes = field.deletes ? "delete" : "";
  return {
      .type = SettingType::list,
      .text = fmt::format("{}{}{}", compact, field.compacts && field.deletes ? "," : "", deletes),
      .accepts = "compact, delete, or both with a comma between them",
      .store = [&field](std::string_view text) -> StoredText {
        CleanupPolicy policy{.deletes = false};
        std::string spelling;
        for (const std::string_view item : split_list(text)) {
          const std::string name = lower_case(item);
          if (name != "compact" && name != "delete") return std::nullopt;
          if (std::exchange(name == "compact" ? policy.compacts : policy.deletes, true)) continue;
          spelling += spelling.empty() ? name : ',' + name;
        }
        field = policy;
        return spelling;
      }};
}

SettingValue SettingValue::unused_replica_list() {
  const auto is_replica = [](std::string_view item) {
    const size_t colon = item.find(':');
    return colon != std::string_view::npos && parse_integer(item.substr(0, colon)) >= 0 &&
           parse_integer(item.substr(colon + 1)) >= 0;
  };
  return {.type = SettingType::list,
          .accepts = "PARTITION:BROKER pairs or *",
          .store = [=](std::string_view text) {
            const bool valid = text == "*" || std::ranges::all_of(split_list(text), is_replica);
            return valid ? StoredText(text) : std::nullopt;
          }};
}

SettingValue SettingValue::only(std::string_view value, SettingType type, std::string_view reason) {
  return {.type = type,
          .text = std::string(value),
          .accepts = fmt::format("{} ({})", value.empty() ? "nothing" : value, reason),
          .store = [value](std::string_view text) {
            return lower_case(text) == value ? StoredText(value) : std::nullopt;
          }};
}

SettingValue SettingValue::provided(bool (*rule)(std::string_view text,
                                                 std::string_view usual)) const {
  SettingValue narrower = *this;
  narrower.store = [rule, wider = store](std::string_view text) -> StoredText {
    const StoredText usual = wider(text);
    return usual && rule(text, *usual) ? usual : std::nullopt;
  };
  return narrower;
}

std::vector<SettingAlias> Setting::spellings() const {
  std::vector<SettingAlias> all = {{name}};
  all.insert(all.end(), aliases.begin(), aliases.end());
  return all;
}

Result<> apply_topic_settings(SettingTable& table, const Properties& given, SettingSource source) {
  for (const auto& [key, text] : given) {
    const auto setting = std::ranges::find(table, key, &Setting::name);
    if (setting == table.end()) {
      std::vector<std::string_view> names;
      for (const Setting& known : table) names.push_back(known.name);
      return fail("{}", unknown_setting_message(key, names));
    }
    TRY(store_setting(*setting, {setting->name}, text, source, {}));
  }
  return {};
}

Result<> apply_node_settings(SettingTable& table, const Properties& given, const Origins& origins) {
  for (Setting& setting : table) {
    std::vector<SettingAlias> spellings = setting.spellings();
    std::ranges::reverse(spellings);  // All are checked, and the first is stored last.
    for (const SettingAlias& spelling : spellings) {
      if (const auto found = given.find(std::string(spelling.name)); found != given.end()) {
        TRY(store_setting(setting, spelling, found->second, SettingSource::node, origins));
      }
    }
  }
  return {};
}

std::string located_key(std::string_view key, const Origins& origins) {
  const auto origin = origins.find(std::string(key));
  return origin == origins.end() ? std::string(key) : fmt::format("{}: {}", origin->second, key);
}

std::string unknown_setting_message(std::string_view key,
                                    const std::vector<std::string_view>& names) {
  const auto nearest = nearest_name(key, names);
  return fmt::format("unknown setting {}{}", in_quotes(key),
                     nearest ? fmt::format("; did you mean {}?", *nearest) : "");
}

}  // namespace highwater
