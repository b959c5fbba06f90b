#pragma once

// Cuts what a socket receives into frames. The frames of one read share its buffer, and a large
// frame has its own. Memory follows the bytes that have arrived, never the length that a frame
// claims, and an idle connection holds none.

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/bytes.h"
#include "base/result.h"

namespace highwater::os {

inline constexpr size_t kLengthBytes = sizeof(int32_t);

class ReceiveBuffer {
 public:
  explicit ReceiveBuffer(size_t max_frame_bytes) : max_frame_bytes_(max_frame_bytes) {}

  // Reads what is there, without waiting. Only for when no frame is left to take.
  Result<> read_from(int socket);
  void append(std::string_view bytes);  // Likewise, for what TLS has decrypted.

  bool has_frame() const { return !frames_.empty(); }
  Bytes take_frame();
  size_t reserved_bytes() const { return capacity_; }  // For the frame that is not yet whole.
  size_t last_frames_bytes() const { return last_frames_bytes_; }  // Any one of them pins all.

  // Fails if the frame after the whole ones claims a length that is not allowed.
  Result<> check_next_length() const;
  bool next_is_tls() const;
  bool holds_tls_alert() const;

  std::optional<size_t> lower_limit;  // For a frame that is not whole yet.

 private:
  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };

  bool allowed(int32_t length) const;
  size_t next_frame_bytes() const;  // With its length, or zero if that has not come yet.
  size_t capacity_for_large_frame(int socket) const;
  void resize(size_t capacity);
  void split_off_frames();

  const size_t max_frame_bytes_;
  Bytes frames_;                        // Whole ones, each behind its length.
  std::unique_ptr<char, Free> buffer_;  // What follows them: the start of one more.
  size_t last_frames_bytes_ = 0;
  size_t filled_ = 0;
  size_t capacity_ = 0;
};

}  // namespace highwater::os
