#include "tests/unit/storage/rig.h"

namespace highwater::storage {

Result<Bytes> read_checked(Log& log, const Span& span) {
  const auto& [file, position, length] = span.range;
  Result<Bytes> bytes = length > 0 ? file->read(position, length) : Result<Bytes>();
  TRY(log.check(span, bytes));
  return bytes;
}

Rig::Rig(uint64_t seed) : disk(scheduler, seed), random_(~seed) {
  settings.id = NodeId(1);
  settings.log_dir = "data";
  settings.retention_check_interval = 1s;
  settings.scrub_bytes_per_second = 0;
  events_.subscribe([this](const Event& event) { seen_.push_back(event.kind); });
}

Result<> Rig::open() {
  kill();
  process = std::make_shared<sim::Process>(scheduler);
  disk.attach(process);
  const auto halt = [this](const std::string& reason) {
    halted = reason;
    process->end();
  };
  world_ = std::make_unique<World>(
      World{*process, network_, peers_, disk, store_, random_, events_, safeguards, halt});
  directory = std::make_unique<LogDirectory>(*world_, settings);
  directory->on_damage = [this] { ++damage_reports; };
  ready = false;
  Result<> opened;
  process->run([&] { opened = directory->open([this] { ready = true; }); });
  return opened;
}

void Rig::start() {
  const Result<> opened = open();
  ASSERT_TRUE(opened) << opened.error().message;
  ASSERT_TRUE(scheduler.run_until([this] { return ready; }));
}

void Rig::kill() {
  if (process) process->end();
  directory.reset();
}

void Rig::power_cut(Loss loss) {
  kill();
  disk.power_cut(loss);
}

void Rig::stop(int64_t broker_epoch) {
  bool closed = false;
  process->run([&] { directory->close(BrokerEpoch(broker_epoch), [&] { closed = true; }); });
  EXPECT_TRUE(scheduler.run_until([&] { return closed; }));
  kill();
}

void Rig::run_for(Duration duration) {
  process->run([] {});
  scheduler.run_for(duration);
}

Log& Rig::create(const TopicSettings& topic, PartitionId id) {
  if (!directory) start();
  return *directory->create(id, {"orders", id.index}, topic).value();
}

kafka::Batch Rig::batch(Offset base, const BatchRecipe& recipe) {
  std::vector<kafka::Record> records(recipe.times.empty() ? recipe.records : recipe.times.size());
  for (size_t i = 0; i < records.size(); ++i) {
    records[i].timestamp =
        recipe.times.empty() ? process->wall_time() : WallTime(Millis(recipe.times[i]));
    std::string value = std::to_string(random_.next());
    value.resize(recipe.value_size, '.');
    records[i].value = Bytes(std::move(value));
  }
  const ProducerEpoch producer_epoch(
      static_cast<int16_t>(recipe.producer < 0 ? -1 : recipe.producer_epoch));
  kafka::Batch built = kafka::build_batch(
      records, {recipe.codec, ProducerId(recipe.producer), producer_epoch, recipe.sequence});
  built.stamp(base, LeaderEpoch(recipe.epoch));
  return built;
}

void Rig::append(int batches, const BatchRecipe& recipe, PartitionId id) {
  for (BatchRecipe next = recipe; batches > 0; --batches) {
    ASSERT_TRUE(log(id).append(batch(log(id).end(), next)));
    if (next.producer >= 0 && batches > 1) next.sequence += next.records;
  }
}

std::string Rig::read_all() {
  Log& first = *directory->logs().begin()->second;
  std::string all;
  for (Offset from = first.origin().offset; from < first.end();) {
    const Span span = first.locate(from, kNoLimit, SIZE_MAX, true).value();
    all += read_checked(first, span).value().view();
    from = span.end;
  }
  return all;
}

std::string Rig::path(int64_t offset, std::string_view suffix) {
  return "orders-0/" + file_name(Offset(offset), suffix);
}

std::vector<int64_t> Rig::segments() const {
  std::vector<int64_t> bases;
  for (const std::string& file : disk.files()) {
    if (file.starts_with("orders-0/") && file.ends_with(kSegmentSuffix)) {
      bases.push_back(std::stoll(file.substr(file.find('/') + 1)));
    }
  }
  return bases;
}

void Rig::overwrite(const std::string& path, const std::string& bytes) {
  ASSERT_TRUE(disk.create(path).value()->append(Chain(Bytes(bytes))));
}

void Rig::erase(const std::string& path) { ASSERT_TRUE(disk.rename(path, "erased")); }

int Rig::seen(EventKind kind) const { return static_cast<int>(std::ranges::count(seen_, kind)); }

}  // namespace highwater::storage
