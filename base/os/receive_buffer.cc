#include "base/os/receive_buffer.h"

#include <arpa/inet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/check.h"
#include "base/os/descriptor.h"

namespace highwater::os {
namespace {

constexpr size_t kReadBytes = 120 << 10;  // Just below the size at which malloc turns to mmap.
constexpr size_t kGrowth = 4;             // Bytes reserved for each that has arrived, at most.

int32_t length_at(const char* bytes) {
  uint32_t big_endian = 0;
  std::memcpy(&big_endian, bytes, kLengthBytes);
  return static_cast<int32_t>(ntohl(big_endian));
}

}  // namespace

// A large frame is read into its own buffer. Small ones are copied from the stack, which costs less
// than to allocate room for all that might have come.
Result<> ReceiveBuffer::read_from(int socket) {
  CHECK(!has_frame());
  std::array<char, kReadBytes> scratch;
  while (true) {
    const bool is_large = next_frame_bytes() > kReadBytes;
    if (is_large) resize(capacity_for_large_frame(socket));
    const std::span<char> room =
        is_large ? std::span(buffer_.get(), capacity_).subspan(filled_) : std::span<char>(scratch);
    const ssize_t result = ::recv(socket, room.data(), room.size(), 0);
    if (result == 0) return fail("the other end closed the connection");
    if (result < 0 && errno != EAGAIN) return fail("cannot receive: {}", error_text());

    const size_t count = std::max<ssize_t>(result, 0);
    if (is_large) {
      filled_ += count;
      split_off_frames();
    } else {
      append({scratch.data(), count});
    }
    if (has_frame() || count < room.size() || !check_next_length()) return {};
  }
}

void ReceiveBuffer::append(std::string_view bytes) {
  CHECK(!has_frame());
  if (bytes.empty()) return;
  const size_t needed = filled_ + bytes.size();
  if (needed > capacity_) resize(std::clamp(next_frame_bytes(), needed, kGrowth * needed));
  bytes.copy(buffer_.get() + filled_, bytes.size());  // GCC 12 makes ranges::copy go byte by byte.
  filled_ = needed;
  split_off_frames();
}

Bytes ReceiveBuffer::take_frame() {
  const size_t length = length_at(frames_.data());
  Bytes frame = frames_.sub(kLengthBytes, length);
  const size_t end = kLengthBytes + length;
  frames_ = end < frames_.size() ? frames_.sub(end) : Bytes();
  return frame;
}

Result<> ReceiveBuffer::check_next_length() const {
  if (filled_ < kLengthBytes) return {};
  const int32_t length = length_at(buffer_.get());
  const size_t limit = std::min(max_frame_bytes_, lower_limit.value_or(SIZE_MAX));
  if (length >= 0 && std::cmp_less_equal(length, limit)) return {};
  if (next_is_tls()) return fail("it began a TLS handshake, but this listener has no TLS");
  return fail("a frame claims {} bytes, but must have 0 to {}", length, limit);
}

// A handshake record, in any version from SSL 3.0 on.
bool ReceiveBuffer::next_is_tls() const {
  return filled_ >= kLengthBytes && buffer_.get()[0] == 0x16 && buffer_.get()[1] == 3 &&
         static_cast<uint8_t>(buffer_.get()[2]) <= 4;
}

bool ReceiveBuffer::holds_tls_alert() const {
  constexpr size_t kAlertBytes = 7;
  return filled_ == kAlertBytes && buffer_.get()[0] == 0x15 && buffer_.get()[1] == 3;
}

bool ReceiveBuffer::allowed(int32_t length) const {
  return length >= 0 && std::cmp_less_equal(length, max_frame_bytes_);
}

size_t ReceiveBuffer::next_frame_bytes() const {
  return filled_ < kLengthBytes ? 0 : kLengthBytes + length_at(buffer_.get());
}

size_t ReceiveBuffer::capacity_for_large_frame(int socket) const {
  const size_t frame = next_frame_bytes();
  if (capacity_ == frame) return frame;
  int waiting = 0;
  ::ioctl(socket, FIONREAD, &waiting);
  // Growing may copy, so it is put off while what is there fits.
  if (filled_ + waiting < capacity_) return capacity_;
  return std::min(frame, kGrowth * (filled_ + waiting));
}

void ReceiveBuffer::resize(size_t capacity) {
  if (capacity == 0) {
    buffer_.reset();
  } else if (capacity != capacity_) {
    buffer_.reset(static_cast<char*>(std::realloc(buffer_.release(), capacity)));
    CHECK(buffer_ != nullptr);
  }
  capacity_ = capacity;
}

void ReceiveBuffer::split_off_frames() {
  size_t whole = 0;
  while (filled_ - whole >= kLengthBytes) {
    const int32_t length = length_at(buffer_.get() + whole);
    if (!allowed(length) || kLengthBytes + length > filled_ - whole) break;
    whole += kLengthBytes + length;
  }
  if (whole == 0) return;

  // Cut to size first, so that a frame which is kept for long does not pin a mostly empty buffer.
  resize(filled_);
  const std::shared_ptr<char> shared = std::move(buffer_);
  frames_ = Bytes(shared, {shared.get(), filled_}).sub(0, whole);
  last_frames_bytes_ = whole;
  capacity_ = 0;
  filled_ -= whole;
  resize(filled_);
  std::copy_n(shared.get() + whole, filled_, buffer_.get());
}

}  // namespace highwater::os
