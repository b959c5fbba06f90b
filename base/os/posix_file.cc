#include "base/os/posix_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <span>

#include "base/os/direct_read.h"

namespace highwater::os {
namespace {

Bytes uninitialised_bytes(size_t length) {
  std::shared_ptr<char[]> memory = std::make_unique_for_overwrite<char[]>(length);
  const std::string_view view(memory.get(), length);
  return {std::move(memory), view};
}

// Returns 0 or an errno.
int write_pieces(int file, std::span<iovec> pieces, uint64_t position) {
  while (!pieces.empty()) {
    const auto count = static_cast<int>(std::min<size_t>(pieces.size(), IOV_MAX));
    const ssize_t written = ::pwritev(file, pieces.data(), count, static_cast<off_t>(position));
    if (written < 0) return errno;
    position += written;
    for (size_t left = written; left > 0;) {
      iovec& first = pieces.front();
      const size_t taken = std::min(left, first.iov_len);
      first = {static_cast<char*>(first.iov_base) + taken, first.iov_len - taken};
      left -= taken;
      if (first.iov_len == 0) pieces = pieces.subspan(1);
    }
  }
  return 0;
}

}  // namespace

// Closing a removed file frees its blocks, which is slow.
PosixFile::~PosixFile() {
  if (loop_ && loop_->in_turn())
    loop_->workers(Loop::Pool::close).submit([closing = std::move(descriptor_)] {});
}

Result<Bytes> PosixFile::read(uint64_t position, size_t length) const {
  const auto past_end = [&] {
    return fail("cannot read {} bytes at {} of {}: the file ends first", length, position, path_);
  };
  if (length > size_ || position > size_ - length) return past_end();
  Bytes bytes = uninitialised_bytes(length);
  for (size_t filled = 0; filled < length;) {
    const ssize_t count = ::pread(descriptor(), bytes.unshared_data() + filled, length - filled,
                                  static_cast<off_t>(position + filled));
    if (count < 0) return fail("cannot read {}: {}", path_, error_text());
    if (count == 0) return past_end();
    filled += count;
  }
  return bytes;
}

std::optional<Bytes> PosixFile::read_direct(uint64_t position, size_t length) const {
  if (length < kLeastDirectReadBytes || seems_cached(position, length)) return std::nullopt;
  return os::read_direct(descriptor(), position, length);
}

Result<> PosixFile::append(const Chain& bytes) {
  std::vector<iovec> pieces;
  pieces.reserve(bytes.pieces().size());
  for (const Bytes& piece : bytes.pieces()) {
    pieces.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  if (const int error = write_pieces(descriptor(), pieces, size_)) {
    TRY(truncate(size_));  // Half a batch left here would read as damage.
    return fail("cannot write {}: {}", path_, error_text(error));
  }
  size_ += bytes.size();
  return {};
}

Result<> PosixFile::truncate(uint64_t size) {
  if (::ftruncate(descriptor(), static_cast<off_t>(size)) != 0) {
    return fail("cannot truncate {}: {}", path_, error_text());
  }
  size_ = size;
  return {};
}

std::optional<FileRange> PosixFile::cached(uint64_t position, size_t length) {
  if (!seems_cached(position, length)) return std::nullopt;
  return FileRange{shared_from_this(), position, length};
}

void PosixFile::drop_clean_pages() { ::posix_fadvise(descriptor(), 0, 0, POSIX_FADV_DONTNEED); }

Result<> PosixFile::sync() const {
  if (::fdatasync(descriptor()) != 0) return fail("cannot sync {}: {}", path_, error_text());
  return {};
}

std::optional<Bytes> PosixFile::read_if_cached(uint64_t position, size_t length) const {
  Bytes bytes = uninitialised_bytes(length);
  const iovec into{bytes.unshared_data(), length};
  const ssize_t count = ::preadv2(descriptor(), &into, 1, static_cast<off_t>(position), RWF_NOWAIT);
  if (!std::cmp_equal(count, length)) return std::nullopt;
  return bytes;
}

// A trial read would start the kernel's read-ahead on this thread, and tell of one page only.
bool PosixFile::seems_cached(uint64_t position, size_t length) const {
  static const auto page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const uint64_t start = position / page * page;
  const size_t span = position + length - start;
  void* mapped =
      ::mmap(nullptr, span, PROT_READ, MAP_SHARED, descriptor(), static_cast<off_t>(start));
  if (mapped == MAP_FAILED) return true;
  std::vector<unsigned char> states((span + page - 1) / page, 1);
  ::mincore(mapped, span, states.data());
  ::munmap(mapped, span);
  return std::ranges::all_of(states, [](unsigned char state) { return (state & 1) != 0; });
}

}  // namespace highwater::os
