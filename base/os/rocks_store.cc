#include "base/os/rocks_store.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include "base/os/posix_disk.h"

namespace highwater::os {
namespace {

rocksdb::Options small_store_options() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.allow_fallocate = false;  // It would reserve 74 MiB.
  options.write_buffer_size = 4 << 20;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.max_log_file_size = 1 << 20;
  options.keep_log_file_num = 2;
  return options;
}

Result<> store_result(const rocksdb::Status& status, std::string_view verb,
                      const std::filesystem::path& directory) {
  if (status.ok()) return {};
  return fail("cannot {} the store in {}: {}", verb, directory.native(), status.ToString());
}

}  // namespace

RocksStore::RocksStore(Loop& loop, std::filesystem::path directory)
    : loop_(loop), directory_(std::move(directory)) {}

RocksStore::~RocksStore() = default;

Result<rocksdb::DB*> RocksStore::database() {
  const std::lock_guard lock(opening_);
  if (!database_) {
    TRY(create_synced_directories(directory_));
    rocksdb::DB* opened = nullptr;
    TRY(store_result(rocksdb::DB::Open(small_store_options(), directory_, &opened), "open",
                     directory_));
    database_.reset(opened);
  }
  return database_.get();
}

Result<std::map<std::string, std::string>> RocksStore::load(const std::string& prefix) {
  std::error_code error;
  if (!std::filesystem::exists(directory_, error) && !error) return {};
  const std::lock_guard lock(opening_);
  std::unique_ptr<rocksdb::DB> reader;
  if (!database_ && std::filesystem::exists(directory_ / "CURRENT", error)) {
    rocksdb::DB* opened = nullptr;
    TRY(store_result(rocksdb::DB::OpenForReadOnly(small_store_options(), directory_, &opened),
                     "open", directory_));
    reader.reset(opened);
  }
  const auto opened = reader ? reader.get() : database();
  TRY(opened);
  rocksdb::ReadOptions once;
  once.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> entry((*opened)->NewIterator(once));
  std::map<std::string, std::string> found;
  for (entry->Seek(prefix); entry->Valid() && entry->key().starts_with(prefix); entry->Next()) {
    found.emplace_hint(found.end(), entry->key().ToString(), entry->value().ToString());
  }
  TRY(store_result(entry->status(), "read", directory_));
  return found;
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
  const auto opened = database();
  TRY(opened);
  rocksdb::WriteBatch changes;
  for (const Write& write : group) {
    for (const auto& [from, to] : write.batch.erasures) {
      if (from >= to) continue;
      // Every erased range slows later reads down, which an erased key does not.
      const bool one_key = to == from + '\0';
      TRY(store_result(one_key ? changes.Delete(from) : changes.DeleteRange(from, to), "write",
                       directory_));
    }
    for (const auto& [key, value] : write.batch.puts) {
      TRY(store_result(changes.Put(key, value), "write", directory_));
    }
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  return store_result((*opened)->Write(synced, &changes), "write", directory_);
}

}  // namespace highwater::os
