#pragma once

// A real open file. Its const members are safe on any thread. It keeps count of its own size, so
// it must be the file's only writer.

#include <atomic>
#include <optional>
#include <string>

#include "base/disk.h"
#include "base/os/descriptor.h"
#include "base/os/workers.h"

namespace highwater::os {

class PosixFile final : public File {
 public:
  PosixFile(Workers& workers, std::string path, Descriptor descriptor, uint64_t size)
      : workers_(workers),
        path_(std::move(path)),
        descriptor_(std::move(descriptor)),
        size_(size) {}
  ~PosixFile() override;

  uint64_t size() const override { return size_; }
  Result<Bytes> read(uint64_t position, size_t length) const override;
  Result<> append(const Chain& bytes) override;
  Result<> truncate(uint64_t size) override;

  int descriptor() const { return descriptor_.get(); }
  Result<> sync() const;

  // None of these waits for the disk, but `load`, which brings a range into the page cache.
  std::optional<Bytes> read_if_cached(uint64_t position, size_t length) const;
  bool seems_cached(uint64_t position, size_t length) const {
    return !first_uncached(position, length);
  }
  void load(uint64_t position, size_t length) const;

 private:
  std::optional<uint64_t> first_uncached(uint64_t position, size_t length) const;

  Workers& workers_;
  const std::string path_;
  Descriptor descriptor_;
  std::atomic<uint64_t> size_;
};

}  // namespace highwater::os
