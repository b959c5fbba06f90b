#pragma once

// The environment with which every RocksDB is opened, so that damage cannot make opening hang.
//
// A record in a write-ahead log or a manifest has a type, and some types are for recycled logs,
// which we never write. If damage or a torn write makes a record look like one of those, RocksDB
// 9.10 reads its header again and again, and never gets to its checksum (facebook/rocksdb#13333).
// So RocksDB is shown another wrong type, which fails the checksum like any other damage.

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace highwater::os {

class RocksLogFile final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  using FSSequentialFileOwnerWrapper::FSSequentialFileOwnerWrapper;

  // RocksDB reads one block at a time, and no record crosses the end of a block.
  rocksdb::IOStatus Read(size_t size, const rocksdb::IOOptions& options, rocksdb::Slice* result,
                         char* scratch, rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->Read(size, options, result, scratch, debug);
    if (status.ok()) hide_recycled_types({reinterpret_cast<uint8_t*>(scratch), result->size()});
    return status;
  }

 private:
  // A header has four bytes of checksum, two of length and one of type.
  static void hide_recycled_types(std::span<uint8_t> block) {
    constexpr size_t kHeaderBytes = 7;
    constexpr uint8_t kUnusedType = 126;
    for (size_t at = 0; at + kHeaderBytes <= block.size();
         at += kHeaderBytes + block[at + 4] + size_t{block[at + 5]} * 256) {
      uint8_t& type = block[at + 6];
      if ((type >= 5 && type <= 8) || (type >= 11 && type % 2 == 1)) type = kUnusedType;
    }
  }
};

class RocksFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  RocksFileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "Highwater"; }

  rocksdb::IOStatus NewSequentialFile(const std::string& path, const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSSequentialFile>* file,
                                      rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewSequentialFile(path, options, file, debug);
    const std::string name = path.substr(path.rfind('/') + 1);
    if (status.ok() && (name.ends_with(".log") || name.starts_with("MANIFEST-"))) {
      *file = std::make_unique<RocksLogFile>(std::move(*file));
    }
    return status;
  }
};

// It is never destroyed, since a database may outlive other static objects.
inline rocksdb::Env* rocks_env() {
  static rocksdb::Env* const kEnv =
      rocksdb::NewCompositeEnv(std::make_shared<RocksFileSystem>()).release();
  return kEnv;
}

}  // namespace highwater::os
