#pragma once

// The real store. RocksDB is opened for writing only by the first write, so a node that is refused
// leaves its files as they were. Batches that wait together share one synced write. After one
// fails, all later ones do.

#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "base/os/loop.h"
#include "base/store.h"

namespace rocksdb {
class DB;
}

namespace highwater::os {

class RocksStore final : public Store {
 public:
  RocksStore(Loop& loop, std::filesystem::path directory);
  ~RocksStore() override;

  Result<std::map<std::string, std::string>> load(const std::string& prefix) override;
  void write(StoreBatch batch, Callback<Result<>> done) override;

 private:
  struct Write {
    StoreBatch batch;
    Callback<Result<>> done;
  };

  Result<rocksdb::DB*> database();
  void write_waiting();
  Result<> commit(const std::vector<Write>& group);

  Loop& loop_;
  const std::filesystem::path directory_;
  std::recursive_mutex opening_;
  std::unique_ptr<rocksdb::DB> database_;

  std::vector<Write> waiting_;
  bool writing_ = false;
  Result<> outcome_;  // Of the last write. Only the writer touches it.
  Lifetime lifetime_;
  Workers writer_{1};
};

}  // namespace highwater::os
