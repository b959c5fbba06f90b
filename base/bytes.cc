#include "base/bytes.h"

#include "base/check.h"

namespace highwater {

Bytes::Bytes(std::string owned) {
  auto shared = std::make_shared<std::string>(std::move(owned));
  view_ = *shared;
  buffer_size_ = shared->size();
  owner_ = std::move(shared);
}

Bytes Bytes::sub(size_t position, size_t length) const {
  CHECK(position <= size());
  Bytes part = *this;
  part.view_ = view_.substr(position, length);
  return part;
}

Bytes Bytes::for_keeping() const {
  constexpr size_t kMostBufferPerByte = 8;
  return buffer_size_ > kMostBufferPerByte * size() ? Bytes(std::string(view_)) : *this;
}

Bytes Bytes::join(const std::vector<Bytes>& pieces) {
  if (pieces.empty()) return {};
  Bytes whole = pieces.front();
  size_t size = 0;
  bool adjacent = true;
  for (const Bytes& piece : pieces) {
    adjacent = adjacent && piece.owner_ == whole.owner_ && piece.data() == whole.data() + size;
    size += piece.size();
  }
  if (adjacent) {
    whole.view_ = {whole.data(), size};
    return whole;
  }
  std::string joined;
  joined.reserve(size);
  for (const Bytes& piece : pieces) joined += piece.view();
  return Bytes(std::move(joined));
}

void Chain::append(Bytes piece) {
  if (piece.empty()) return;
  size_ += piece.size();
  pieces_.push_back(std::move(piece));
}

void Chain::append(const Chain& other) {
  for (const Bytes& piece : other.pieces_) append(piece);
}

Bytes Chain::flatten() const { return Bytes::join(pieces_); }

Chain ChainReader::take(size_t length) {
  CHECK(length <= remaining_);
  remaining_ -= length;
  Chain taken;
  while (taken.size() < length) {
    const Bytes& piece = chain_->pieces()[piece_];
    Bytes part = piece.sub(position_, length - taken.size());
    position_ += part.size();
    if (position_ == piece.size()) {
      ++piece_;
      position_ = 0;
    }
    taken.append(std::move(part));
  }
  return taken;
}

void ChainReader::skip(size_t length) {
  CHECK(length <= remaining_);
  remaining_ -= length;
  position_ += length;
  while (position_ > 0 && position_ >= chain_->pieces()[piece_].size()) {
    position_ -= chain_->pieces()[piece_++].size();
  }
}

Bytes ChainReader::peek(size_t length) const {
  if (remaining_ > 0 && position_ + length <= chain_->pieces()[piece_].size()) {
    return chain_->pieces()[piece_].sub(position_, length);
  }
  return ChainReader(*this).take(length).flatten();
}

}  // namespace highwater
