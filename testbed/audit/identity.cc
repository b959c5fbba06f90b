#include "testbed/audit/identity.h"

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/setting_text.h"
#include "proto/kafka/compression.h"

namespace highwater::audit {
namespace {

constexpr size_t kMaxExpandedBytes = 256 << 20;

uint64_t mixed(uint64_t hash, kafka::NullableView part) {
  return Random(hash ^ (part ? std::hash<std::string_view>()(*part) : 0)).next();
}

// Finds one string or number, and stops there: building each record's document would take longer
// than all the rest of the audit.
class FieldFinder final : public nlohmann::json::json_sax_t {
 public:
  explicit FieldFinder(const std::vector<std::string>& path) : path_(path) {}

  bool null() override { return pass(); }
  bool boolean(bool /*value*/) override { return pass(); }
  bool binary(binary_t& /*value*/) override { return pass(); }
  bool number_integer(number_integer_t value) override { return offer(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return offer(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return offer(text); }
  bool string(string_t& text) override { return offer(text); }
  bool start_object(size_t /*size*/) override { return enter(-1); }
  bool start_array(size_t /*size*/) override { return enter(0); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    levels_.back().name = name;
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

  std::optional<std::string> found;

 private:
  struct Level {
    int index;  // Negative in an object.
    std::string name;
  };

  bool offer(const std::string& text) {
    if (!std::ranges::equal(levels_, path_, {}, &Level::name)) return pass();
    found = text;
    return false;
  }
  bool pass() {
    if (!levels_.empty() && levels_.back().index >= 0) {
      levels_.back().name = std::to_string(++levels_.back().index);
    }
    return true;
  }
  bool enter(int index) {
    levels_.push_back({index, "0"});
    return true;
  }
  bool leave() {
    levels_.pop_back();
    return pass();
  }

  const std::vector<std::string>& path_;
  std::vector<Level> levels_;
};

Result<std::vector<std::string>> steps_of(const std::string& text) {
  try {
    std::vector<std::string> steps;
    for (nlohmann::json::json_pointer pointer(text); !pointer.empty(); pointer.pop_back()) {
      steps.insert(steps.begin(), pointer.back());
    }
    return steps;
  } catch (const nlohmann::json::exception&) {
    return fail("{} is not a JSON pointer such as /order/id", in_quotes(text));
  }
}

}  // namespace

bool for_each_record(const kafka::Batch& batch,
                     const std::function<void(const SeenRecord&)>& visit) {
  const kafka::BatchHeader& header = batch.header;
  const auto expanded = kafka::decompress(header.codec, batch.bytes.sub(kafka::BatchHeader::kSize),
                                          kMaxExpandedBytes);
  if (!expanded) return false;
  SeenRecord record;
  const auto add_header = [&](std::string_view key, kafka::NullableView value) {
    record.headers.emplace_back(key, value);
  };
  for (std::string_view rest = expanded->view(); !rest.empty(); record.headers.clear()) {
    if (!kafka::take_record(rest, record, add_header)) return false;
    uint64_t hash = record.timestamp(header.base_timestamp).time_since_epoch().count();
    hash = mixed(mixed(hash, record.key), record.value);
    for (const auto& [key, value] : record.headers) hash = mixed(mixed(hash, key), value);
    record.fingerprint = hash;
    visit(record);
  }
  return true;
}

Result<IdRule> IdRule::parse(std::string_view text) {
  IdRule rule;
  rule.text_ = text;
  const std::string kind = lower_case(text.substr(0, text.find(':')));
  const std::string rest(text.substr(std::min(kind.size() + 1, text.size())));
  if (kind == "header" && !rest.empty()) {
    rule.header_ = rest;
  } else if (kind == "json" && text.contains(':')) {
    const auto steps = steps_of(rest);
    TRY(steps);
    rule.path_ = *steps;
  } else if (lower_case(text) != "key") {
    return fail("{} is not key, header:NAME or json:/PATH", in_quotes(text));
  }
  return rule;
}

std::optional<std::string> IdRule::id_of(const SeenRecord& record) const {
  if (path_) {
    FieldFinder finder(*path_);
    if (record.value) nlohmann::json::sax_parse(*record.value, &finder);
    return std::move(finder.found);
  }
  kafka::NullableView id = header_ ? std::nullopt : record.key;
  for (const auto& [key, value] : record.headers) {
    if (key == header_) id = value;
  }
  if (!id || id->empty()) return std::nullopt;
  return std::string(*id);
}

Identity identity_of_id(std::string_view id) { return std::hash<std::string_view>()(id) | 1; }

}  // namespace highwater::audit
