#pragma once

// The files under a node's data directory. Paths are relative to it, and "" is the directory
// itself.
//
// A call that may wait for the disk is marked as blocking. Logic makes those only at start-up or
// inside a job, which runs outside the node's lock. A callback comes as a later event, never inside
// the call, and two of them may come in either order.
//
// A power cut may undo anything that was not synced: a file's bytes until `sync`, and the creation,
// renaming or removal of an entry until `sync_directory` of its parent.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/task.h"

namespace highwater {

class File;

struct FileRange {
  std::shared_ptr<File> file;
  uint64_t position = 0;
  size_t length = 0;
};

// An open file. It stays readable after it is removed or renamed over.
class File {
 public:
  virtual ~File() = default;

  virtual uint64_t size() const = 0;
  virtual Result<> append(const Chain& bytes) = 0;  // A failure leaves the file as it was.
  // These bytes as sendfile takes them, if they are all in the page cache.
  virtual std::optional<FileRange> cached(uint64_t /*position*/, size_t /*length*/) { return {}; }

  // Blocking.
  virtual Result<Bytes> read(uint64_t position, size_t length) const = 0;  // All of it, or fails.
  // Reads past the page cache, if the bytes are not in it and that is worthwhile. Appends to this
  // file would wait meanwhile, so it must get none.
  virtual std::optional<Bytes> read_direct(uint64_t /*position*/, size_t /*length*/) const {
    return {};
  }
  virtual Result<> truncate(uint64_t size) = 0;
  // Makes later reads show what the disk holds, apart from writes that are still on their way.
  virtual void drop_clean_pages() {}
};

// In bytes, or -1 if that is unknown.
struct DiskSpace {
  int64_t total = -1;
  int64_t usable = -1;
};

// Each kind of job has its own threads, so that a slow kind cannot starve a quick one.
enum class Work {
  brief,     // Less than a thread switch costs. The calling thread does it, without the lock.
  metadata,  // Opening, creating, listing and renaming.
  read,      // Reading records, and checking their CRCs.
  compute,   // Decompressing an ordinary amount.
  bulk,      // Decompressing any amount. One runs at a time, which bounds the memory.
};

class Disk {
 public:
  using Done = Callback<Result<>>;

  virtual ~Disk() = default;

  // Blocking.
  virtual Result<std::shared_ptr<File>> open(const std::string& path) = 0;
  virtual Result<std::shared_ptr<File>> create(const std::string& path) = 0;  // Empties an old one.
  virtual Result<> make_directory(const std::string& path) = 0;               // It may exist.
  virtual Result<std::vector<std::string>> list(const std::string& directory) = 0;  // Sorted names.
  virtual Result<> rename(const std::string& from, const std::string& to) = 0;
  virtual DiskSpace space() { return {}; }

  // A sync covers what was written before the call.
  virtual void sync(std::shared_ptr<File> file, Done done) = 0;
  virtual void sync_closed(const std::string& path, Done done) = 0;  // The file may be missing.
  virtual void sync_directory(const std::string& directory, Done done) = 0;
  virtual void remove(const std::string& path, Done done) = 0;  // A whole tree; it may be missing.

  // The job must own all that it touches, apart from the disk.
  virtual void run(Work work, Task job, Task done) = 0;

  // Likewise, and passes what the job returns to `done`.
  template <class Job, class Then>
  void offload(Work work, Job job, Then done) {
    auto result = std::make_shared<std::optional<std::invoke_result_t<Job&>>>();
    run(
        work, [result, job = std::move(job)]() mutable { result->emplace(job()); },
        [result, done = std::move(done)]() mutable { done(std::move(**result)); });
  }

  virtual size_t max_open_files() const { return SIZE_MAX; }  // That logic may keep open.
};

}  // namespace highwater
