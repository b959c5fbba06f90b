#include "client/patterns/database.h"

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <charconv>

#include "base/os/posix_disk.h"
#include "base/os/rocks_env.h"

namespace highwater::client {
namespace {

rocksdb::Options database_options() {
  rocksdb::Options options;
  options.env = os::rocks_env();
  options.create_if_missing = true;
  options.allow_fallocate = false;
  options.write_buffer_size = 16 << 20;
  options.max_file_opening_threads = 1;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.keep_log_file_num = 2;
  // The default would drop all that follows damage in the middle of the write-ahead log, silently.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;

  rocksdb::BlockBasedTableOptions table;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));  // Most ids are not there.
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

template <class... Args>
std::unexpected<Failure> storage_failure(fmt::format_string<Args...> format, Args&&... args) {
  return failure(ErrorCode::kafka_storage_error, Remedy::close, format,
                 std::forward<Args>(args)...);
}

Answer<> expect_ok(const rocksdb::Status& status, std::string_view verb, std::string_view name) {
  if (status.ok()) return {};
  return storage_failure("cannot {} {}: {}", verb, name, status.ToString());
}

}  // namespace

Database::Database(std::string name) : name_(std::move(name)) {}
Database::Database(Database&&) noexcept = default;
Database::~Database() = default;

Answer<Database> Database::open(const std::filesystem::path& directory, Format format) {
  if (directory.empty()) {
    return failure(ErrorCode::invalid_config, Remedy::none, "the {} needs a directory",
                   format.kind);
  }
  Database database(fmt::format("the {} in {}", format.kind, directory.native()));
  if (const Result<> made = os::create_synced_directories(directory); !made) {
    return storage_failure("cannot open {}: {}", database.name_, made.error().message);
  }
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(database_options(), directory, &opened);
  database.rocks_.reset(opened);
  TRY(expect_ok(status, "open", database.name_));
  TRY(database.check_format(format));
  return database;
}

Answer<> Database::check_format(Format format) {
  const auto stored = get(kFormatKey);
  TRY(stored);
  if (!*stored) {
    TRY(scan("", "", [&](std::string_view, std::string_view) -> Answer<bool> {
      return storage_failure("cannot open {}: it holds another program's data", name_);
    }));
    const std::string mark = fmt::format("{} {}", format.kind, format.version);
    return write(Sync::now, {{std::string(kFormatKey), mark}});
  }

  const std::string_view mark = **stored;
  const size_t space = mark.rfind(' ');
  int version = 0;
  std::from_chars(mark.data() + (space + 1), mark.data() + mark.size(), version);
  if (space == std::string_view::npos || version < 1) return damaged("its format");
  if (mark.substr(0, space) != format.kind) {
    return storage_failure("cannot open {}: its format is '{}'", name_, mark);
  }
  if (version > format.version) {
    return storage_failure("{} has format version {}, and this program reads only up to {}", name_,
                           version, format.version);
  }
  return {};
}

Answer<std::optional<std::string>> Database::get(std::string_view key) const {
  std::string value;
  const rocksdb::Status status = rocks_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  TRY(expect_ok(status, "read", name_));
  return value;
}

Answer<> Database::scan(std::string_view prefix, std::string_view from,
                        const Visitor& visit) const {
  const std::unique_ptr<rocksdb::Iterator> entry(rocks_->NewIterator({}));
  entry->Seek(std::string(prefix) += from);
  for (; entry->Valid() && entry->key().starts_with(prefix); entry->Next()) {
    const Answer<bool> go_on =
        visit(entry->key().ToStringView().substr(prefix.size()), entry->value().ToStringView());
    TRY(go_on);
    if (!*go_on) break;
  }
  return expect_ok(entry->status(), "read", name_);
}

Answer<> Database::write(Sync sync, const StateChanges& own, const StateChanges& state) {
  rocksdb::WriteBatch batch;
  const auto add = [&](const std::string& key, const std::optional<std::string>& value) {
    return expect_ok(value ? batch.Put(key, *value) : batch.Delete(key), "write", name_);
  };
  for (const auto& [key, value] : own) TRY(add(key, value));
  for (const auto& [key, value] : state) TRY(add(state_key(key), value));

  rocksdb::WriteOptions options;
  options.sync = sync == Sync::now;
  Answer<> written = expect_ok(rocks_->Write(options, &batch), "write", name_);
  if (!written) written.error().maybe_written = true;  // It may be only the sync that failed.
  return written;
}

Answer<> Database::sync() { return expect_ok(rocks_->SyncWAL(), "sync", name_); }

std::unexpected<Failure> Database::damaged(std::string_view what) const {
  return storage_failure("{} is damaged: cannot read {}", name_, what);
}

}  // namespace highwater::client
