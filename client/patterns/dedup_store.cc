#include "client/patterns/dedup_store.h"

#include <mutex>

#include "client/patterns/database.h"
#include "client/patterns/stored_record.h"
#include "proto/kafka/integers.h"

namespace highwater::client {
namespace {

constexpr Database::Format kDedupFormat{"dedup store", 1};
constexpr std::string_view kIdPrefix = "id/";  // The value is when it was applied.
constexpr size_t kIdsForgottenAtOnce = 10'000;

std::string id_key(std::string_view id) { return std::string(kIdPrefix) += id; }

}  // namespace

std::string message_id(const ConsumerRecord& record) {
  std::string_view id;
  for (const auto& [key, value] : record.headers()) {
    if (key == kOutboxIdHeader) id = value.value_or("");  // Earlier ones were only forwarded.
  }
  if (!id.empty()) return std::string(id);
  // A truncated or recreated log puts other records at the same offsets.
  return fmt::format("{}-{}@{}/{}/{}", record.topic, record.partition, record.offset,
                     record.leader_epoch, record.timestamp.time_since_epoch().count());
}

struct DedupStore::State {
  explicit State(Database opened) : database(std::move(opened)) {}

  Database database;
  std::mutex applying;
};

Answer<DedupStore> DedupStore::open(const std::filesystem::path& directory) {
  auto database = Database::open(directory, kDedupFormat);
  TRY(database);
  return DedupStore(std::make_unique<State>(std::move(*database)));
}

DedupStore::DedupStore(std::unique_ptr<State> state) : state_(std::move(state)) {}
DedupStore::DedupStore(DedupStore&&) noexcept = default;
DedupStore& DedupStore::operator=(DedupStore&&) noexcept = default;
DedupStore::~DedupStore() = default;

Answer<bool> DedupStore::apply(std::string_view id, const Effect& effect) {
  if (id.empty()) {  // Every message without an id would pass for a copy of the first.
    return failure(ErrorCode::invalid_request, Remedy::none, "a message's id cannot be empty");
  }
  const std::string key = id_key(id);
  const std::lock_guard lock(state_->applying);
  const auto seen = state_->database.get(key);
  TRY(seen);
  if (seen->has_value()) return false;

  const auto changes = effect();
  TRY(changes);
  const auto now = std::chrono::floor<Millis>(std::chrono::system_clock::now());
  std::string time;
  kafka::append_big_endian<int64_t>(time, now.time_since_epoch().count());
  TRY(state_->database.write(Database::Sync::later, {{key, time}}, *changes));
  return true;
}

Answer<> DedupStore::sync() { return state_->database.sync(); }

Answer<std::optional<std::string>> DedupStore::get(std::string_view key) const {
  return state_->database.get(Database::state_key(key));
}

Answer<> DedupStore::for_each(const Visitor& visit) const {
  return state_->database.scan(Database::kStatePrefix, "",
                               [&](std::string_view key, std::string_view value) -> Answer<bool> {
                                 visit(key, value);
                                 return true;
                               });
}

Answer<size_t> DedupStore::forget_ids_before(WallTime time) {
  Database& database = state_->database;
  const std::lock_guard lock(state_->applying);
  StateChanges old;
  size_t count = 0;
  const auto judge = [&](std::string_view id, std::string_view applied) -> Answer<bool> {
    if (applied.size() != sizeof(int64_t)) return database.damaged("the time of an id");
    const Millis since_1970(kafka::load_big_endian<int64_t>(&applied.front()));
    if (WallTime(since_1970) >= time) return true;
    old[id_key(id)] = std::nullopt;
    if (++count % kIdsForgottenAtOnce == 0) {
      TRY(database.write(Database::Sync::later, std::exchange(old, {})));
    }
    return true;
  };
  TRY(database.scan(kIdPrefix, "", judge));
  TRY(database.write(Database::Sync::later, old));
  return count;
}

}  // namespace highwater::client
