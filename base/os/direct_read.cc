#include "base/os/direct_read.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "base/os/descriptor.h"

namespace highwater::os {
namespace {

constexpr size_t kBlockBytes = 4096;  // The position, the length and the memory are aligned to it.

std::atomic<size_t> direct_read_memory = 0;

// Null if it would pass the bound.
std::shared_ptr<char> allocate_blocks(size_t bytes) {
  const bool fits = (direct_read_memory += bytes) <= kMaxDirectReadMemory;
  return {fits ? static_cast<char*>(std::aligned_alloc(kBlockBytes, bytes)) : nullptr,
          [bytes](char* memory) {
            std::free(memory);
            direct_read_memory -= bytes;
          }};
}

}  // namespace

std::optional<Bytes> read_direct(int file, uint64_t position, size_t length) {
  const size_t skipped = position % kBlockBytes;
  const size_t span = (skipped + length + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  const std::shared_ptr<char> memory = allocate_blocks(span);
  if (!memory) return std::nullopt;
  // By its descriptor, since its name may be another file's by now.
  const std::string name = fmt::format("/proc/self/fd/{}", file);
  const Descriptor direct(::open(name.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
  if (!direct.valid()) return std::nullopt;
  const ssize_t count =
      ::pread(direct.get(), memory.get(), span, static_cast<off_t>(position - skipped));
  if (std::cmp_less(count, skipped + length)) return std::nullopt;
  return Bytes(memory, {memory.get(), span}).sub(skipped, length);
}

}  // namespace highwater::os
