// RocksDB alone cannot tell all damage from the torn write that a crash leaves. In each of its
// recovery modes it either refuses a torn write or opens a shortened log without a word. So two
// things are kept beside the entries:
// - Each write ends with a seal: its sequence number, and a checksum of all entries.
// - The file SYNCED gets that number once the write is synced, and before it is reported.
// A store is whole if its seal fits its entries and is no older than SYNCED. Whatever RocksDB drops
// beyond that was never reported to anyone.

#include "base/os/rocks_store.h"

#include <fcntl.h>
#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <charconv>
#include <optional>

#include "base/os/posix_disk.h"
#include "base/os/rocks_env.h"
#include "base/world/store_damage.h"

namespace highwater::os {
namespace {

namespace fs = std::filesystem;

using Entries = std::map<std::string, std::string>;

constexpr char kSealKey[] = "store/seal";
constexpr char kSyncedFile[] = "SYNCED";

// FNV-1a.
uint64_t checksum_of(std::string_view key, std::string_view value) {
  uint64_t hash = 0xcbf29ce484222325 ^ key.size();
  for (const std::string_view part : {key, value}) {
    for (const char byte : part) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

struct Seal {
  static constexpr size_t kDigits = 16;

  // A seal that does not parse has sequence number 0, as a store that was never written.
  static Seal parse(std::string_view text) {
    Seal seal;
    if (text.size() != 2 * kDigits) return seal;
    std::from_chars(text.begin(), text.begin() + kDigits, seal.sequence, 16);
    std::from_chars(text.begin() + kDigits, text.end(), seal.checksum, 16);
    return seal;
  }
  std::string text() const { return fmt::format("{:016x}{:016x}", sequence, checksum); }

  uint64_t sequence = 0;
  uint64_t checksum = 0;  // A sum, so that a write adjusts it without reading other entries.
};

std::string synced_text(uint64_t sequence) {
  return Seal{sequence, checksum_of(kSyncedFile, std::to_string(sequence))}.text();
}

// Nothing if the file is missing, as in a store of release 0.1.0, or is itself damaged.
Result<std::optional<uint64_t>> read_synced(const fs::path& directory) {
  const fs::path path = directory / kSyncedFile;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid() && errno == ENOENT) return std::nullopt;
  std::string text(2 * Seal::kDigits, '\0');
  if (!file.valid() || ::read(file.get(), text.data(), text.size()) < 0) {
    return fail("cannot read {}: {}", path.native(), error_text());
  }
  const uint64_t sequence = Seal::parse(text).sequence;
  return text == synced_text(sequence) ? std::optional(sequence) : std::nullopt;
}

rocksdb::Options small_store_options(std::optional<uint64_t> synced) {
  rocksdb::Options options;
  options.env = rocks_env();
  options.create_if_missing = true;
  options.allow_fallocate = false;  // It would reserve 74 MiB.
  options.write_buffer_size = 4 << 20;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.max_log_file_size = 1 << 20;
  options.keep_log_file_num = 2;
  // The first stops at any bad record, which is safe only with SYNCED to judge the result. The
  // second refuses a bad record, unless the file ends inside it.
  options.wal_recovery_mode = synced ? rocksdb::WALRecoveryMode::kPointInTimeRecovery
                                     : rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  return options;
}

// Fails with Corruption unless the store is whole. The seal is not among the entries.
Result<Entries, rocksdb::Status> read_entries(rocksdb::DB& database, uint64_t synced) {
  rocksdb::ReadOptions once;
  once.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> entry(database.NewIterator(once));
  Entries entries;
  Seal seal;
  uint64_t checksum = 0;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    if (entry->key() == kSealKey) {
      seal = Seal::parse(entry->value().ToStringView());
      continue;
    }
    checksum += checksum_of(entry->key().ToStringView(), entry->value().ToStringView());
    entries.emplace_hint(entries.end(), entry->key().ToString(), entry->value().ToString());
  }
  if (!entry->status().ok()) return std::unexpected(entry->status());
  if (seal.sequence < synced) {
    return std::unexpected(rocksdb::Status::Corruption(fmt::format(
        "it had synced up to sequence number {}, but now ends at {}", synced, seal.sequence)));
  }
  // A later write without a seal is that of release 0.1.0, after a downgrade.
  if (seal.sequence >= database.GetLatestSequenceNumber() && seal.checksum != checksum) {
    return std::unexpected(rocksdb::Status::Corruption("its entries do not fit their checksum"));
  }
  return entries;
}

// RocksDB creates CURRENT, then its write-ahead log, then OPTIONS. A crash may come between any
// two, but a later file without an earlier one means that the earlier one was lost.
Result<Entries, rocksdb::Status> read_without_writing(const fs::path& directory,
                                                      std::optional<uint64_t> synced) {
  bool has_current = false;
  bool has_log = false;
  bool has_options = false;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end; file != end; file.increment(error)) {
    const fs::path name = file->path().filename();
    has_current = has_current || name == "CURRENT";
    has_log = has_log || name.extension() == ".log";
    has_options = has_options || name.native().starts_with("OPTIONS-");
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return std::unexpected(rocksdb::Status::IOError(error.message()));
  }
  if (!has_current && !has_log && !has_options && !synced) return {};
  if (!has_current) return std::unexpected(rocksdb::Status::Corruption("CURRENT is missing"));
  if (has_options && !has_log && !synced) {
    return std::unexpected(rocksdb::Status::Corruption("the write-ahead log is missing"));
  }
  rocksdb::DB* opened = nullptr;
  const auto status = rocksdb::DB::OpenForReadOnly(small_store_options(synced), directory, &opened);
  if (!status.ok()) return std::unexpected(status);
  const std::unique_ptr<rocksdb::DB> reader(opened);
  return read_entries(*reader, synced.value_or(0));
}

// A lack of permissions or descriptors says nothing about what is stored.
bool means_damage(const rocksdb::Status& status) {
  return !status.IsIOError() || status.IsPathNotFound();
}

}  // namespace

// The files of one store, with calls that block.
class RocksStore::Database {
 public:
  explicit Database(fs::path directory) : directory_(std::move(directory)) {}

  Result<Entries> load(const std::string& prefix) {
    if (rocks_) {
      auto entries = read_entries(*rocks_, 0);
      if (!entries) return failure("read", entries.error());
      found_ = std::move(*entries);
    } else {
      TRY(inspect());
    }
    Entries entries = *found_;
    if (damage_) entries[kStoreDamageKey] = *damage_;
    std::erase_if(entries, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
    return entries;
  }

  Result<> commit(const std::vector<const StoreBatch*>& batches) {
    if (!rocks_) TRY(open_for_writing());
    rocksdb::WriteBatch changes;
    if (damage_) TRY(add({.puts = {{kStoreDamageKey, *std::exchange(damage_, {})}}}, changes));
    for (const StoreBatch* batch : batches) TRY(add(*batch, changes));
    const uint64_t sequence = rocks_->GetLatestSequenceNumber() + changes.Count() + 1;
    TRY(check("write", changes.Put(kSealKey, Seal{sequence, checksum_}.text())));
    rocksdb::WriteOptions synced;
    synced.sync = true;
    TRY(check("write", rocks_->Write(synced, &changes)));
    return write_synced(sequence);
  }

 private:
  std::unexpected<Error> failure(std::string_view verb, const rocksdb::Status& status) const {
    return fail("cannot {} the store in {}: {}", verb, directory_.native(), status.ToString());
  }

  Result<> check(std::string_view verb, const rocksdb::Status& status) const {
    if (status.ok()) return {};
    return failure(verb, status);
  }

  // No partition's folder is named like this.
  fs::path aside(int number) const {
    return fmt::format("{}.damaged.{}", directory_.native(), number);
  }

  Result<> inspect() {
    if (found_) return {};
    const auto synced = read_synced(directory_);
    TRY(synced);
    synced_ = *synced;
    auto entries = read_without_writing(directory_, synced_);
    if (!entries && !means_damage(entries.error())) return failure("open", entries.error());

    int set_aside = 0;
    for (std::error_code error; fs::exists(aside(set_aside + 1), error);) ++set_aside;
    if (!entries) {
      move_to_ = aside(set_aside + 1);
      damage_ = fmt::format("the store in {} is damaged ({})", directory_.native(),
                            entries.error().ToString());
    } else if (entries->empty() && set_aside > 0) {
      // The process ended between setting a store aside and the first write to the new one.
      damage_ = fmt::format("a damaged store was set aside as {}", aside(set_aside).native());
    }
    found_ = std::move(entries).value_or(Entries());
    return {};
  }

  Result<> open_for_writing() {
    TRY(inspect());
    if (move_to_) {
      if (::rename(directory_.c_str(), move_to_->c_str()) != 0) {
        return fail("cannot set {} aside: {}", directory_.native(), error_text());
      }
      synced_.reset();
    }
    TRY(create_synced_directories(directory_));
    rocksdb::DB* opened = nullptr;
    TRY(check("open", rocksdb::DB::Open(small_store_options(synced_), directory_, &opened)));
    rocks_.reset(opened);

    // After a failed fsync, `load` may have read pages that never reached the disk. Opening has
    // just written the log's entries to a new file and synced that. But if the kernel dropped those
    // pages in between, the caller believes in entries that are gone.
    const auto entries = read_entries(*rocks_, synced_.value_or(0));
    if (!entries) return failure("open", entries.error());
    if (*entries != *std::exchange(found_, {})) {
      return fail("the store in {} has changed since it was read", directory_.native());
    }
    for (const auto& [key, value] : *entries) remember(key, value);

    // From before the first write on, so that it too may be torn.
    synced_file_ = Descriptor(
        ::open((directory_ / kSyncedFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    TRY(write_synced(synced_.value_or(0)));
    const Descriptor folder(::open(directory_.c_str(), O_RDONLY | O_CLOEXEC));
    if (folder.valid() && ::fsync(folder.get()) == 0) return {};
    return fail("cannot sync {}: {}", directory_.native(), error_text());
  }

  Result<> write_synced(uint64_t sequence) const {
    const std::string text = synced_text(sequence);
    if (synced_file_.valid() &&
        ::pwrite(synced_file_.get(), text.data(), text.size(), 0) == std::ssize(text) &&
        ::fdatasync(synced_file_.get()) == 0) {
      return {};
    }
    return fail("cannot write {}: {}", (directory_ / kSyncedFile).native(), error_text());
  }

  Result<> add(const StoreBatch& batch, rocksdb::WriteBatch& changes) {
    for (const auto& [from, to] : batch.erasures) {
      if (from >= to) continue;
      // Every erased range slows later reads down, which an erased key does not.
      const bool one_key = to == from + '\0';
      TRY(check("write", one_key ? changes.Delete(from) : changes.DeleteRange(from, to)));
      for (auto it = checksums_.lower_bound(from); it != checksums_.end() && it->first < to;) {
        checksum_ -= it->second;
        it = checksums_.erase(it);
      }
    }
    for (const auto& [key, value] : batch.puts) {
      TRY(check("write", changes.Put(key, value)));
      remember(key, value);
    }
    return {};
  }

  void remember(const std::string& key, std::string_view value) {
    const uint64_t checksum = checksum_of(key, value);
    checksum_ += checksum - std::exchange(checksums_[key], checksum);
  }

  const fs::path directory_;

  // What was found before the first write.
  std::optional<Entries> found_;
  std::optional<uint64_t> synced_;
  std::optional<std::string> damage_;
  std::optional<fs::path> move_to_;

  std::unique_ptr<rocksdb::DB> rocks_;
  Descriptor synced_file_;
  std::map<std::string, uint64_t> checksums_;  // Of each entry.
  uint64_t checksum_ = 0;                      // Their sum.
};

RocksStore::RocksStore(Loop& loop, fs::path directory)
    : loop_(loop), database_(std::make_unique<Database>(std::move(directory))) {}

RocksStore::~RocksStore() = default;

Result<std::map<std::string, std::string>> RocksStore::load(const std::string& prefix) {
  const std::lock_guard lock(database_mutex_);
  return database_->load(prefix);
}

void RocksStore::write(StoreBatch batch, Callback<Result<>> done) {
  waiting_.push_back({std::move(batch), std::move(done)});
  if (!std::exchange(writing_, true)) loop_.at_flush(lifetime_.guard([this] { write_waiting(); }));
}

void RocksStore::write_waiting() {
  writing_ = !waiting_.empty();
  if (!writing_) return;
  writer_.submit([this, group = std::exchange(waiting_, {})]() mutable {
    // A batch stored after one that was lost would leave a hole in the Raft log.
    if (outcome_) outcome_ = commit(group);
    loop_.turn([this, group = std::move(group), outcome = outcome_]() mutable {
      for (Write& write : group) write.done(outcome);
      loop_.at_flush(lifetime_.guard([this] { write_waiting(); }));
    });
  });
}

Result<> RocksStore::commit(const std::vector<Write>& group) {
  std::vector<const StoreBatch*> batches;
  batches.reserve(group.size());
  for (const Write& write : group) batches.push_back(&write.batch);
  const std::lock_guard lock(database_mutex_);
  return database_->commit(batches);
}

}  // namespace highwater::os
