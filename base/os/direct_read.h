#pragma once

// Reads from the disk past the page cache (O_DIRECT).
//
// A backlog that goes through the cache pushes out the recent records that followers and other
// consumers need, and the kernel's work on its pages holds up writes for milliseconds. The price is
// that the next reader of that backlog goes to the disk too.

#include <cstdint>
#include <optional>

#include "base/bytes.h"

namespace highwater::os {

inline constexpr size_t kLeastDirectReadBytes = 256 << 10;  // A shorter one needs read-ahead.

// For the whole process. The results stay in memory until a consumer takes them, which may be
// never.
inline constexpr size_t kMaxDirectReadMemory = 16 << 20;

// Blocks, and is safe on any thread. It gives nothing if that memory is taken, if the file system
// has no such reads, or after any failure, which an ordinary read can then explain.
std::optional<Bytes> read_direct(int file, uint64_t position, size_t length);

}  // namespace highwater::os
