#pragma once

// A real open file. Its const members are safe on any thread. It keeps count of its own size, so
// it must be the file's only writer.

#include <atomic>
#include <optional>
#include <string>

#include "base/os/descriptor.h"
#include "base/os/loop.h"
#include "base/world/disk.h"

namespace highwater::os {

class PosixFile final : public File, public std::enable_shared_from_this<PosixFile> {
 public:
  // Without a loop, it is closed by whichever thread destroys it.
  PosixFile(Loop* loop, std::string path, Descriptor descriptor, uint64_t size)
      : loop_(loop), path_(std::move(path)), descriptor_(std::move(descriptor)), size_(size) {}
  ~PosixFile() override;

  uint64_t size() const override { return size_; }
  Result<Bytes> read(uint64_t position, size_t length) const override;
  std::optional<Bytes> read_direct(uint64_t position, size_t length) const override;
  Result<> append(const Chain& bytes) override;
  Result<> truncate(uint64_t size) override;
  std::optional<FileRange> cached(uint64_t position, size_t length) override;
  void drop_clean_pages() override;

  int descriptor() const { return descriptor_.get(); }
  Result<> sync() const;

  // Neither of these waits for the disk.
  std::optional<Bytes> read_if_cached(uint64_t position, size_t length) const;
  bool seems_cached(uint64_t position, size_t length) const;

 private:
  Loop* loop_;
  const std::string path_;
  Descriptor descriptor_;
  std::atomic<uint64_t> size_;
};

}  // namespace highwater::os
