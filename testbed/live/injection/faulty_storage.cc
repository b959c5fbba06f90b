#include "testbed/live/injection/faulty_storage.h"

#include <sys/stat.h>

namespace highwater::live {

class FaultyStorage::FaultyFile final : public File {
 public:
  FaultyFile(FaultyStorage& storage, std::string path, std::shared_ptr<File> file, ino_t number)
      : real(std::move(file)), name(std::move(path)), inode(number), storage_(storage) {}

  uint64_t size() const override { return real->size(); }
  Result<Bytes> read(uint64_t position, size_t length) const override {
    return real->read(position, length);
  }
  std::optional<Bytes> read_direct(uint64_t position, size_t length) const override {
    return real->read_direct(position, length);
  }
  Result<> append(const Chain& bytes) override {
    TRY(storage_.check_space(name));
    return real->append(bytes);
  }
  Result<> truncate(uint64_t size) override {
    storage_.note_truncation(inode, size);
    return real->truncate(size);
  }
  std::optional<FileRange> cached(uint64_t position, size_t length) override {
    return real->cached(position, length);
  }
  void drop_clean_pages() override { real->drop_clean_pages(); }

  const std::shared_ptr<File> real;
  const std::string name;
  const ino_t inode;

 private:
  FaultyStorage& storage_;
};

bool FaultyStorage::has(Fault::Kind kind) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(active_faults_.current(), [&](const ActiveFault& active) {
    return active.fault.kind == kind && active.is_on(node_);
  });
}

Result<> FaultyStorage::check_space(std::string_view what) const {
  if (!has(Fault::Kind::disk_full)) return {};
  return fail("cannot write {}: {}", what, os::error_text(ENOSPC));
}

Result<> FaultyStorage::check_sync(std::string_view what) const {
  if (!has(Fault::Kind::disk_error)) return {};
  return fail("cannot sync {}: {}", what, os::error_text(EIO));
}

Duration FaultyStorage::slowness() const {
  const std::lock_guard lock(mutex_);
  Duration sum{};
  for (const ActiveFault& active : active_faults_.current()) {
    if (active.fault.kind == Fault::Kind::slow_disk && active.is_on(node_)) sum += active.fault.by;
  }
  return sum;
}

// The wait comes first, so that a power cut meanwhile finds the work undone.
void FaultyStorage::slowly(Task work) {
  const Duration wait = slowness();
  if (wait == Duration::zero()) return work();
  clock_.schedule(clock_.now() + wait, std::move(work));
}

Result<std::shared_ptr<File>> FaultyStorage::wrap(const std::string& path,
                                                  Result<std::shared_ptr<File>> file) {
  TRY(file);
  struct stat status{};
  if (::stat((root_ / path).c_str(), &status) != 0) {
    return fail("cannot open {}: {}", path, os::error_text());
  }
  if (status.st_size == 0) {
    note_truncation(status.st_ino, 0);  // It may have a deleted file's number.
  } else {
    const std::lock_guard lock(mutex_);
    if (!synced_.knows(status.st_ino)) synced_.lower(status.st_ino, status.st_size);
  }
  return std::make_shared<FaultyFile>(*this, path, std::move(*file), status.st_ino);
}

Result<std::shared_ptr<File>> FaultyStorage::open(const std::string& path) {
  return wrap(path, disk_.open(path));
}

Result<std::shared_ptr<File>> FaultyStorage::create(const std::string& path) {
  TRY(check_space(path));
  return wrap(path, disk_.create(path));
}

Result<> FaultyStorage::make_directory(const std::string& path) {
  TRY(check_space(path));
  return disk_.make_directory(path);
}

DiskSpace FaultyStorage::space() {
  DiskSpace space = disk_.space();
  if (has(Fault::Kind::disk_full)) space.usable = 0;
  return space;
}

void FaultyStorage::run(Work work, Task job, Task done) {
  if (work != Work::read) return disk_.run(work, std::move(job), std::move(done));
  slowly([this, job = std::move(job), done = std::move(done)]() mutable {
    disk_.run(Work::read, std::move(job), std::move(done));
  });
}

void FaultyStorage::note_truncation(ino_t inode, uint64_t size) {
  const std::lock_guard lock(mutex_);
  ++truncations_[inode];
  synced_.lower(inode, size);
}

// Wraps the callback of a sync that begins now.
Disk::Done FaultyStorage::note_sync(const std::string& name, ino_t inode, uint64_t size,
                                    Done done) {
  const std::lock_guard lock(mutex_);
  return [this, name, inode, size, truncations = truncations_[inode],
          done = std::move(done)](Result<> synced) mutable {
    if (synced) synced = check_sync(name);
    if (const std::lock_guard finishing(mutex_);
        synced && truncations == truncations_[inode] && synced_.knows(inode)) {
      synced_.raise(inode, size);
    }
    done(std::move(synced));
  };
}

void FaultyStorage::sync(std::shared_ptr<File> file, Done done) {
  auto faulty = std::static_pointer_cast<FaultyFile>(std::move(file));
  done = note_sync(faulty->name, faulty->inode, faulty->size(), std::move(done));
  slowly([this, faulty, done = std::move(done)]() mutable {
    disk_.sync(faulty->real, std::move(done));
  });
}

void FaultyStorage::sync_closed(const std::string& path, Done done) {
  auto look = [whole = root_ / path] {
    struct stat status{};
    ::stat(whole.c_str(), &status);
    return status;
  };
  auto sync = [this, path, done = std::move(done)](const struct stat& status) mutable {
    if (status.st_ino != 0) done = note_sync(path, status.st_ino, status.st_size, std::move(done));
    slowly([this, path, done = std::move(done)]() mutable {
      disk_.sync_closed(path, std::move(done));
    });
  };
  disk_.offload(Work::metadata, std::move(look), std::move(sync));
}

void FaultyStorage::sync_directory(const std::string& directory, Done done) {
  slowly([this, directory, done = std::move(done)]() mutable {
    disk_.sync_directory(directory,
                         [this, directory, done = std::move(done)](Result<> synced) mutable {
                           done(synced ? check_sync((root_ / directory).native()) : synced);
                         });
  });
}

void FaultyStorage::remove(const std::string& path, Done done) {
  slowly([this, path, done = std::move(done)]() mutable { disk_.remove(path, std::move(done)); });
}

// Batches keep their order, also when the disk is suddenly fast again.
void FaultyStorage::write(StoreBatch batch, Callback<Result<>> done) {
  Result<> possible = check_space("the store");
  if (possible) possible = check_sync("the store");
  const Duration wait = slowness();
  if (possible && wait == Duration::zero() && waiting_store_writes_ == 0) {
    return store_.write(std::move(batch), std::move(done));
  }
  ++waiting_store_writes_;
  last_store_write_ = std::max(last_store_write_, clock_.now() + wait);
  clock_.schedule(last_store_write_,
                  [this, possible, batch = std::move(batch), done = std::move(done)]() mutable {
                    --waiting_store_writes_;
                    possible ? store_.write(std::move(batch), std::move(done)) : done(possible);
                  });
}

}  // namespace highwater::live
