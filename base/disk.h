#pragma once

// The files under a node's data directory. Paths are relative to it, and "" is the directory
// itself.
//
// Calls that return a result reach only the page cache. Slow calls leave the loop: their callback
// comes as a later event, never inside the call, and two of them may complete in either order.
// A power cut may undo anything that was not synced: a file's bytes until `sync`, and the creation,
// renaming or removal of an entry until `sync_directory` of its parent.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/task.h"

namespace highwater {

// An open file. It stays readable after it is removed or renamed over.
class File {
 public:
  virtual ~File() = default;

  virtual uint64_t size() const = 0;
  virtual Result<Bytes> read(uint64_t position, size_t length) const = 0;  // All of it, or fails.
  virtual Result<> append(const Chain& bytes) = 0;  // A failure leaves the file as it was.
  virtual Result<> truncate(uint64_t size) = 0;
};

struct FileRange {
  std::shared_ptr<File> file;
  uint64_t position = 0;
  size_t length = 0;
};

// In bytes, or -1 if that is unknown.
struct DiskSpace {
  int64_t total = -1;
  int64_t usable = -1;
};

class Disk {
 public:
  using Done = Callback<Result<>>;
  using Job = std::move_only_function<Result<>()>;

  virtual ~Disk() = default;

  virtual Result<std::shared_ptr<File>> open(const std::string& path) = 0;
  virtual Result<std::shared_ptr<File>> create(const std::string& path) = 0;  // Empties an old one.
  virtual Result<> make_directory(const std::string& path) = 0;               // It may exist.
  virtual Result<std::vector<std::string>> list(const std::string& directory) = 0;  // Sorted names.
  virtual Result<> rename(const std::string& from, const std::string& to) = 0;
  virtual DiskSpace space() { return {}; }

  virtual void read(FileRange range, Callback<Result<Bytes>> done) = 0;
  virtual void sync(std::shared_ptr<File> file,
                    Done done) = 0;  // What was written before the call.
  virtual void sync_directory(const std::string& directory, Done done) = 0;
  virtual void remove(const std::string& path, Done done) = 0;  // A whole tree; it may be missing.
  // For slow work on bytes that were read. The job owns all that it touches until `done`.
  virtual void compute(Job job, Done done) = 0;
};

}  // namespace highwater
