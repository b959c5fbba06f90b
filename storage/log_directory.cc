#include "storage/log_directory.h"

#include <algorithm>

#include "storage/format_check.h"

namespace highwater::storage {
namespace {

constexpr std::string_view kStraySuffix = ".stray";
constexpr Millis kLongestInterval = 24h * 365;

}  // namespace

LogDirectory::LogDirectory(World& world, const NodeSettings& settings)
    : world_(world),
      settings_(settings),
      root_(world, ""),
      retention_timer_(world.clock),
      expiry_timer_(world.clock),
      checkpoint_timer_(world.clock),
      scrubber_(world, logs_, settings.scrub_bytes_per_second),
      cleaner_(world, logs_, settings_) {}

Result<> LogDirectory::open(Task ready) {
  TRY(load());
  return recover(std::move(ready));
}

Result<> LogDirectory::check_owner() {
  TRY(check_formats(world_, settings_.log_dir));
  const auto names = root_.list();
  TRY(names);
  return std::ranges::binary_search(*names, kIdentityFile) ? load_identity() : Result<>();
}

Result<> LogDirectory::load() {
  TRY(check_formats(world_, settings_.log_dir));
  const auto names = root_.list();
  TRY(names);
  const bool is_new = !std::ranges::binary_search(*names, kIdentityFile);
  if (is_new) {
    directory_id_ = world_.random.uuid();
    TRY(root_.stage(kIdentityFile, identity()));  // To refuse at once if it cannot be written.
  } else {
    TRY(load_identity());
  }
  for (const std::string& name : *names) TRY(load_log(name));
  load_high_watermarks();
  return {};
}

Result<> LogDirectory::recover(Task ready) {
  const auto names = root_.list();
  TRY(names);
  const bool is_new = !std::ranges::binary_search(*names, kIdentityFile);
  if (std::ranges::binary_search(*names, kCleanStopFile)) {
    const Words marker = root_.read(kCleanStopFile);
    const auto epoch = WordReader(marker).number<BrokerEpoch>();
    if (marker == clean_stop(epoch) && !any_damaged() && !is_new) clean_stop_epoch_ = epoch;
    // Were it to come back after a power cut, it would vouch for records lost in that cut.
    TRY(root_.discard(kCleanStopFile));
  }
  for (const auto& [id, log] : logs_) log->finish_recovery(clean_stop_epoch_.valid());

  Task proceed = [this, names = *names, ready = std::move(ready)]() mutable {
    root_.delete_trash(names);
    if (closing_) return;
    when_logs_settle([this, ready = std::move(ready)]() mutable {
      start_timers();
      ready();
    });
  };
  if (!is_new) {
    root_.sync_entries(std::move(proceed));
    return {};
  }
  write({kIdentityFile, identity(), [this, proceed = std::move(proceed)](bool written) mutable {
           if (!written) return world_.halt("cannot write the data directory's identity");
           saved_identity_ = identity();
           proceed();
         }});
  return {};
}

Result<> LogDirectory::load_identity() {
  const Bytes stored = root_.read_bytes(kIdentityFile);
  const Words words = unseal(stored.view());
  WordReader reader(words);
  const auto owner = reader.number<NodeId>();
  directory_id_ = reader.uuid();
  cluster_id_ = reader.uuid();
  if (!reader.finished()) return fail("{}/{} is unreadable", settings_.log_dir, kIdentityFile);
  if (owner != settings_.id) {
    return fail("{} belongs to node {}, not to node {}", settings_.log_dir, owner, settings_.id);
  }
  // With one copy spoilt it counts as unsaved, so the next checkpoint mends it.
  if (stored.view() == seal(words)) saved_identity_ = words;
  return {};
}

Result<> LogDirectory::load_log(const std::string& entry) {
  if (entry.ends_with(kStraySuffix)) strays_.insert(entry);
  auto name = partition_in(entry);
  if (!name) return {};
  const auto names = world_.disk.list(entry);
  if (!names && root_.open(entry)) return {};  // It is a file.
  TRY(names);
  for (const std::string& file : *names) {
    const auto marks = Marks::parse(file);
    if (!marks) continue;
    std::unique_ptr<Log>& log = logs_[{marks->topic, name->index}];
    if (log) {
      return fail("{} and {} in {} are the same partition", log->name().to_string(), entry,
                  settings_.log_dir);
    }
    log = make_log(std::move(*name), *marks);
    return log->load(*names);
  }
  return {};
}

std::unique_ptr<Log> LogDirectory::make_log(PartitionName name, const Marks& marks) {
  return std::unique_ptr<Log>(new Log(world_, std::move(name), marks, [this] {
    if (const auto notify = on_damage) notify();
  }));
}

// The file may predate a truncation. But if the epoch agrees, so does every record up to there.
void LogDirectory::load_high_watermarks() {
  saved_high_watermarks_ = root_.read(kHighWatermarksFile);
  for (WordReader reader(saved_high_watermarks_); reader.more();) {
    const auto entry = logs_.find({reader.uuid(), reader.number<PartitionIndex>()});
    const auto offset = reader.number<Offset>();
    const auto epoch = reader.number<LeaderEpoch>();
    if (entry == logs_.end()) continue;
    Log& log = *entry->second;
    if (offset <= log.end() && log.epoch_at(offset - 1) == epoch) log.set_high_watermark(offset);
  }
  if (saved_high_watermarks_.empty()) saved_high_watermarks_ = {kFormatVersion};
}

void LogDirectory::bind_cluster(Uuid cluster) {
  if (std::exchange(cluster_id_, cluster) != cluster) checkpoint();
}

Result<Log*> LogDirectory::create(PartitionId id, PartitionName name,
                                  const TopicSettings& settings) {
  CHECK(!logs_.contains(id));
  // A folder without marks was never synced, or is not ours. In case of the latter, it is kept.
  const std::string folder = name.to_string();
  if (const auto found = world_.disk.list(folder); found && !found->empty()) {
    TRY(root_.set_aside(folder, kStraySuffix));
  }
  const Marks marks{.topic = id.topic};
  std::unique_ptr<Log> log = make_log(std::move(name), marks);
  TRY(log->folder_.make());
  TRY(log->folder_.create(marks.file_name()));
  log->configure(settings);
  return (logs_[id] = std::move(log)).get();
}

void LogDirectory::remove(PartitionId id) {
  const auto entry = logs_.find(id);
  if (entry == logs_.end()) return;
  // If this fails the log is back at the next start, and is removed again.
  const auto trash = root_.set_aside(entry->second->name().to_string(), kTrashSuffix);
  logs_.erase(entry);
  // The new name is synced first, or a power cut could bring back half a log.
  root_.sync_entries([this, id, trash] {
    if (trash) root_.delete_trash({*trash});
    if (!logs_.contains(id)) settled(id);
  });
}

std::string LogDirectory::set_aside(PartitionId id) {
  const std::string folder = logs_.at(id)->name().to_string();
  std::string aside = root_.set_aside(folder, kStraySuffix).value_or(folder);
  logs_.erase(id);
  root_.sync_entries([this, id] {
    if (!logs_.contains(id)) settled(id);
  });
  strays_.insert(aside);
  return aside;
}

void LogDirectory::probe_for_room() {
  constexpr const char* kProbeFile = "room-probe";
  constexpr size_t kProbeWords = (1 << 20) / sizeof(int64_t);
  if (closing_ || std::ranges::count(writes_, kProbeFile, &Write::name) > 0) return;
  write({kProbeFile, Words(kProbeWords), [this](bool written) {
           if (!written) return;
           std::ignore = root_.discard(kProbeFile);
           for (const auto& [id, log] : logs_) log->refusing_ = false;
         }});
}

void LogDirectory::close(BrokerEpoch epoch, Task done) {
  closing_ = true;
  stuck_ = false;
  for (Timer* timer : {&retention_timer_, &expiry_timer_, &checkpoint_timer_}) timer->cancel();
  scrubber_.stop();
  cleaner_.stop();
  for (const auto& [id, log] : logs_) log->prepare_to_close();

  when_logs_settle([this, epoch, done = std::move(done)]() mutable {
    if (identity() != saved_identity_) write({kIdentityFile, identity(), [](bool) {}});
    auto mark = [this, epoch, done = std::move(done)](bool) mutable {
      if (!epoch.valid() || stuck_ || any_damaged()) return done();
      write(
          {kCleanStopFile, clean_stop(epoch), [done = std::move(done)](bool) mutable { done(); }});
    };
    write({kHighWatermarksFile, high_watermarks(), std::move(mark)});
  });
}

void LogDirectory::start_timers() {
  const auto every = [](Millis interval) { return std::clamp(interval, 1ms, kLongestInterval); };
  retention_timer_.repeat(every(settings_.retention_check_interval), [this] {
    for (const auto& [id, log] : logs_) log->request_retention();
  });
  const Millis expiration = settings_.producer_id_expiration;
  expiry_timer_.repeat(every(std::min<Millis>(expiration, 10min)), [this, expiration] {
    for (const auto& [id, log] : logs_) log->expire_producers(expiration);
  });
  checkpoint_timer_.repeat(every(settings_.checkpoint_interval), [this] { checkpoint(); });
  scrubber_.start();
  cleaner_.start();
}

void LogDirectory::checkpoint() {
  for (const auto& [id, log] : logs_) log->checkpoint();
  const auto save = [this](const char* name, Words words, Words& saved) {
    if (words == saved || std::ranges::count(writes_, name, &Write::name) > 1) return;
    saved = words;
    write({name, std::move(words), [&saved](bool written) {
             if (!written) saved.clear();
           }});
  };
  save(kIdentityFile, identity(), saved_identity_);
  save(kHighWatermarksFile, high_watermarks(), saved_high_watermarks_);
}

Words LogDirectory::identity() const {
  Words words{kFormatVersion};
  put(words, settings_.id, directory_id_, cluster_id_);
  return words;
}

Words LogDirectory::high_watermarks() const {
  Words words{kFormatVersion};
  for (const auto& [id, log] : logs_) {
    const Offset offset = log->high_watermark();
    if (offset > log->start()) put(words, id.topic, id.index, offset, log->epoch_at(offset - 1));
  }
  return words;
}

Words LogDirectory::clean_stop(BrokerEpoch epoch) const {
  Words words{kFormatVersion, epoch.value};
  for (const auto& [id, log] : logs_) put(words, id.topic, id.index, log->end());
  return words;
}

bool LogDirectory::any_damaged() const {
  return std::ranges::any_of(logs_, [](const auto& entry) { return entry.second->damaged(); });
}

void LogDirectory::write(Write file) {
  writes_.push_back(std::move(file));
  if (writes_.size() == 1) write_next();
}

void LogDirectory::write_next() {
  const auto finish = [this](const Result<>& written) {
    Callback<bool> done = std::move(writes_.front().done);
    writes_.pop_front();
    if (!writes_.empty()) write_next();
    done(written.has_value());
  };
  const Write& file = writes_.front();
  if (auto staged = root_.stage(file.name, file.words)) {
    root_.commit(file.name, std::move(*staged), finish);
  } else {
    root_.sync_entries([finish, error = staged.error()] { finish(std::unexpected(error)); });
  }
}

void LogDirectory::when_logs_settle(Task done) {
  unsettled_.clear();
  on_settled_ = nullptr;
  if (logs_.empty()) return done();
  on_settled_ = std::move(done);
  for (const auto& [id, log] : logs_) {
    unsettled_.insert(id);
    log->when_settled([this, id](bool finished) {
      stuck_ = stuck_ || !finished;
      settled(id);
    });
  }
}

void LogDirectory::settled(PartitionId id) {
  if (unsettled_.erase(id) > 0 && unsettled_.empty()) std::exchange(on_settled_, nullptr)();
}

}  // namespace highwater::storage
