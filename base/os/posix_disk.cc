#include "base/os/posix_disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/check.h"
#include "base/os/posix_file.h"

namespace highwater::os {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kFileMode = 0666;  // Less the umask.

// A failed sync halts the node, which a lack of descriptors must not. `neighbour` is one that is
// open already, through which the whole file system can be synced.
Result<> sync_entries(const fs::path& directory, int neighbour = -1) {
  const Descriptor opened(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened.valid() && errno == EMFILE && neighbour >= 0 && ::syncfs(neighbour) == 0) return {};
  if (!opened.valid() || ::fsync(opened.get()) != 0) {
    return fail("cannot sync {}: {}", directory.native(), error_text());
  }
  return {};
}

Result<> create_one_directory(const fs::path& directory) {
  std::error_code error;
  fs::create_directory(directory, error);
  if (error) return fail("cannot create directory {}: {}", directory.native(), error.message());
  return {};
}

Result<> remove_tree(const fs::path& path) {
  std::error_code error;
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
      TRY(sync_entries(parent));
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
  return std::make_shared<PosixFile>(loop_.workers(), whole, std::move(file), status.st_size);
}

Result<> PosixDisk::make_directory(const std::string& path) {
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
  std::error_code error;
  fs::rename(root_ / from, root_ / to, error);
  if (error)
    return fail("cannot rename {} to {}: {}", (root_ / from).native(), to, error.message());
  return {};
}

void PosixDisk::read(FileRange range, Callback<Result<Bytes>> done) {
  loop_.offload(
      [range = std::move(range)] { return range.file->read(range.position, range.length); },
      std::move(done));
}

void PosixDisk::sync(std::shared_ptr<File> file, Done done) {
  auto ours = std::dynamic_pointer_cast<PosixFile>(std::move(file));
  CHECK(ours != nullptr);
  loop_.offload([ours = std::move(ours)] { return ours->sync(); }, std::move(done));
}

void PosixDisk::sync_directory(const std::string& directory, Done done) {
  loop_.offload(
      [whole = root_ / directory, lock = lock_.get()] { return sync_entries(whole, lock); },
      std::move(done));
}

void PosixDisk::remove(const std::string& path, Done done) {
  loop_.offload([whole = root_ / path] { return remove_tree(whole); }, std::move(done));
}

void PosixDisk::compute(Job job, Done done) { loop_.offload(std::move(job), std::move(done)); }

}  // namespace highwater::os
