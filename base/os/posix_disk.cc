#include "base/os/posix_disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>

#include "base/check.h"
#include "base/os/posix_file.h"

namespace highwater::os {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kFileMode = 0666;  // Less the umask.

// A failed sync halts the node, which a lack of descriptors must not. `neighbour` is one that is
// open already, through which the whole file system can be synced.
Result<> sync_path(const fs::path& path, int flags, int neighbour = -1) {
  const Descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (!opened.valid() && errno == ENOENT && flags != O_DIRECTORY) return {};
  if (!opened.valid() && errno == EMFILE && neighbour >= 0 && ::syncfs(neighbour) == 0) return {};
  if (!opened.valid() || ::fsync(opened.get()) != 0) {
    return fail("cannot sync {}: {}", path.native(), error_text());
  }
  return {};
}

Result<> create_one_directory(const fs::path& directory) {
  std::error_code error;
  fs::create_directory(directory, error);
  if (error) return fail("cannot create directory {}: {}", directory.native(), error.message());
  return {};
}

// Linux lets one thread at a time change a directory's entries, and the others spin meanwhile. With
// thousands of logs to create or delete that costs more than the work, so they sleep here instead.
std::unique_lock<std::mutex> lock_if_in_root(const std::string& entry) {
  static std::mutex root_entries;
  return entry.contains('/') ? std::unique_lock<std::mutex>() : std::unique_lock(root_entries);
}

Result<> remove_tree(const fs::path& root, const std::string& entry) {
  const fs::path path = root / entry;
  std::error_code error;
  // Large files are slow to delete, so they go before the lock is taken. Whatever fails here is
  // tried again below.
  if (fs::is_directory(fs::symlink_status(path, error))) {
    for (fs::directory_iterator inner(path, error); inner != fs::directory_iterator();
         inner.increment(error)) {
      fs::remove_all(inner->path(), error);
    }
  }
  const auto turn = lock_if_in_root(entry);
  fs::remove_all(path, error);
  if (error) return fail("cannot remove {}: {}", path.native(), error.message());
  return {};
}

}  // namespace

Result<> create_synced_directories(const fs::path& directory) {
  fs::path parent = directory.is_absolute() ? "" : ".";
  for (const fs::path& name : directory) {
    if (std::error_code ignored; !fs::is_directory(parent / name, ignored)) {
      TRY(create_one_directory(parent / name));
      TRY(sync_path(parent, O_DIRECTORY));
    }
    parent /= name;
  }
  return {};
}

Result<std::unique_ptr<PosixDisk>> PosixDisk::lock(Loop& loop, const fs::path& root) {
  std::signal(SIGXFSZ,
              SIG_IGN);  // So that a limit on file size fails a write, as a full disk does.
  TRY(create_synced_directories(root));
  const fs::path path = root / kLockFile;
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kFileMode));
  if (!lock.valid() || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail("cannot lock {}: {}", path.native(), error_text());
    return fail("the data directory {} is locked by another process", root.native());
  }
  return std::unique_ptr<PosixDisk>(new PosixDisk(loop, root, std::move(lock)));
}

DiskSpace PosixDisk::space() {
  std::error_code ignored;  // A failure gives -1 for each.
  const fs::space_info space = fs::space(root_, ignored);
  return {static_cast<int64_t>(space.capacity), static_cast<int64_t>(space.available)};
}

Result<std::shared_ptr<File>> PosixDisk::open(const std::string& path) {
  return open_file(path, 0);
}

Result<std::shared_ptr<File>> PosixDisk::create(const std::string& path) {
  return open_file(path, O_CREAT | O_TRUNC);
}

Result<std::shared_ptr<File>> PosixDisk::open_file(const std::string& path, int flags) {
  const std::string whole = root_ / path;
  Descriptor file(::open(whole.c_str(), O_RDWR | O_CLOEXEC | flags, kFileMode));
  struct stat status{};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) {
    return fail("cannot open {}: {}", whole, error_text());
  }
  // Only start-up opens files in a turn. It opens them faster than a worker would close them.
  Loop* closer = loop_.in_turn() ? nullptr : &loop_;
  return std::make_shared<PosixFile>(closer, whole, std::move(file), status.st_size);
}

Result<> PosixDisk::make_directory(const std::string& path) {
  const auto turn = lock_if_in_root(path);
  return create_one_directory(root_ / path);
}

Result<std::vector<std::string>> PosixDisk::list(const std::string& directory) {
  const fs::path whole = root_ / directory;
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(whole, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (directory.empty() && (name == kLockFile || name == kStoreDirectory)) continue;
    names.push_back(std::move(name));
  }
  if (error) return fail("cannot list {}: {}", whole.native(), error.message());
  std::ranges::sort(names);
  return names;
}

Result<> PosixDisk::rename(const std::string& from, const std::string& to) {
  const auto turn = lock_if_in_root(from);
  std::error_code error;
  fs::rename(root_ / from, root_ / to, error);
  if (error)
    return fail("cannot rename {} to {}: {}", (root_ / from).native(), to, error.message());
  return {};
}

void PosixDisk::in_pool(Loop::Pool pool, std::move_only_function<Result<>()> call, Done done) {
  auto result = std::make_shared<Result<>>();
  loop_.offload(
      pool, [result, call = std::move(call)]() mutable { *result = call(); },
      [result, done = std::move(done)]() mutable { done(std::move(*result)); });
}

void PosixDisk::sync(std::shared_ptr<File> file, Done done) {
  auto ours = std::dynamic_pointer_cast<PosixFile>(std::move(file));
  CHECK(ours != nullptr);
  in_pool(Loop::Pool::sync, [ours = std::move(ours)] { return ours->sync(); }, std::move(done));
}

void PosixDisk::sync_closed(const std::string& path, Done done) {
  in_pool(
      Loop::Pool::sync,
      [whole = root_ / path, lock = lock_.get()] { return sync_path(whole, 0, lock); },
      std::move(done));
}

void PosixDisk::sync_directory(const std::string& directory, Done done) {
  in_pool(
      Loop::Pool::sync,
      [whole = root_ / directory, lock = lock_.get()] {
        return sync_path(whole, O_DIRECTORY, lock);
      },
      std::move(done));
}

void PosixDisk::remove(const std::string& path, Done done) {
  in_pool(
      Loop::Pool::housekeeping, [root = root_, path] { return remove_tree(root, path); },
      std::move(done));
}

void PosixDisk::run(Work work, Task job, Task done) {
  const auto in = [&](Loop::Pool pool) { loop_.offload(pool, std::move(job), std::move(done)); };
  switch (work) {
    case Work::brief:
      return loop_.run_unlocked(std::move(job), std::move(done));
    case Work::metadata:
      return in(Loop::Pool::metadata);
    case Work::read:
      return in(Loop::Pool::read);
    case Work::compute:
      return in(Loop::Pool::compute);
    case Work::bulk:
      return in(Loop::Pool::bulk);
  }
}

// Clients may take half of the descriptors and peers a quarter, and jobs open files in passing.
size_t PosixDisk::max_open_files() const {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur / 8;
}

}  // namespace highwater::os
