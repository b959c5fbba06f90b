#pragma once

// Shared views of bytes. Copying one, or taking a part of it, never copies the bytes.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace highwater {

// Bytes that lie in one piece.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string owned);
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view), buffer_size_(view.size()) {}

  std::string_view view() const { return view_; }
  const char* data() const { return view_.data(); }
  size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  Bytes sub(size_t position, size_t length = std::string_view::npos) const;

  // The memory that these bytes keep alive: all of the buffer that they are a part of.
  size_t buffer_size() const { return buffer_size_; }
  Bytes for_keeping() const;  // A copy, if they are only a small part of their buffer.

  // Copies unless they lie one after another in one buffer.
  static Bytes join(const std::vector<Bytes>& pieces);

  // For stamping a received batch in place, before anything else has been given these bytes.
  char* unshared_data() { return const_cast<char*>(view_.data()); }

  bool operator==(const Bytes& other) const { return view_ == other.view_; }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
  size_t buffer_size_ = 0;
};

// Bytes that lie in several pieces, as they arrive from a peer or leave in one system call.
class Chain {
 public:
  Chain() = default;
  explicit Chain(Bytes piece) { append(std::move(piece)); }

  void append(Bytes piece);
  void append(const Chain& other);

  const std::vector<Bytes>& pieces() const { return pieces_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Bytes flatten() const;  // Copies only if there are several pieces.

 private:
  std::vector<Bytes> pieces_;  // None is empty.
  size_t size_ = 0;
};

// Walks a chain, which must outlive it, from front to back.
class ChainReader {
 public:
  explicit ChainReader(const Chain& chain) : chain_(&chain), remaining_(chain.size()) {}

  size_t remaining() const { return remaining_; }

  // The length is at most what remains.
  Chain take(size_t length);
  void skip(size_t length);
  Bytes peek(size_t length) const;  // Copies only if they lie in several pieces.

 private:
  const Chain* chain_;
  size_t remaining_;
  size_t piece_ = 0;
  size_t position_ = 0;  // Within that piece.
};

}  // namespace highwater
