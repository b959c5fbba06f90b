#include "proto/kafka/wire_writer.h"

#include <algorithm>

namespace highwater::kafka {
namespace {

size_t size_of_part(const Frame::value_type& part) {
  const auto* bytes = std::get_if<Bytes>(&part);
  return bytes != nullptr ? bytes->size() : std::get<FileRange>(part).length;
}

}  // namespace

size_t total_size(const Frame& parts) {
  size_t size = 0;
  for (const auto& part : parts) size += size_of_part(part);
  return size;
}

Result<Bytes> gather(const Frame& parts) {
  Chain chain;
  for (const auto& part : parts) {
    const auto* range = std::get_if<FileRange>(&part);
    const auto bytes = range != nullptr ? range->file->read(range->position, range->length)
                                        : Result<Bytes>(std::get<Bytes>(part));
    TRY(bytes);
    chain.append(*bytes);
  }
  return chain.flatten();
}

Frame WireWriter::finish() && {
  const Bytes written(std::move(buffer_));
  Frame frame;
  frame.reserve(2 * splices_.size() + 1);
  size_t done = 0;
  for (auto& [position, part] : splices_) {
    if (position > done) frame.emplace_back(written.sub(done, position - done));
    frame.push_back(std::move(part));
    done = position;
  }
  if (written.size() > done) frame.emplace_back(written.sub(done));
  return frame;
}

void WireWriter::write_no_tagged_fields() {
  if (version_.flexible) append_varint(buffer_, 0);
}

void WireWriter::write(bool value) { buffer_.push_back(value ? 1 : 0); }

void WireWriter::write(Millis duration) {
  using Limits = std::numeric_limits<int32_t>;
  write(static_cast<int32_t>(std::clamp<int64_t>(duration.count(), Limits::min(), Limits::max())));
}

void WireWriter::write(WallTime time) { write(int64_t{time.time_since_epoch().count()}); }

void WireWriter::write(Uuid id) {
  write(id.high);
  write(id.low);
}

void WireWriter::write(const std::string& text) {
  const std::string_view kept = std::string_view(text).substr(0, kMaxStringBytes);
  write_string_length(std::ssize(kept));
  buffer_ += kept;
}

void WireWriter::write(const std::optional<std::string>& text) {
  text ? write(*text) : write_string_length(null_allowed_ ? -1 : 0);
}

void WireWriter::write(const Bytes& bytes) {
  write_length(static_cast<int64_t>(bytes.size()));
  if (!bytes.empty()) splices_.push_back({buffer_.size(), bytes});
}

void WireWriter::write(const Frame& parts) {
  write_length(static_cast<int64_t>(total_size(parts)));
  for (const auto& part : parts) {
    if (size_of_part(part) > 0) splices_.push_back({buffer_.size(), part});
  }
}

void WireWriter::write_length(int64_t length) {
  CHECK(length < std::numeric_limits<int32_t>::max());
  version_.flexible ? append_varint(buffer_, length + 1) : write(static_cast<int32_t>(length));
}

void WireWriter::write_string_length(int64_t length) {
  version_.flexible ? append_varint(buffer_, length + 1) : write(static_cast<int16_t>(length));
}

size_t WireWriter::begin_tagged_field(int16_t tag) {
  CHECK(version_.flexible);
  append_varint(buffer_, tag);
  return buffer_.size();
}

// The field's size goes before it, but is known only now.
void WireWriter::end_tagged_field(size_t start) {
  CHECK(splices_.empty() || splices_.back().position < start);
  std::string size;
  append_varint(size, buffer_.size() - start);
  buffer_.insert(start, size);
}

}  // namespace highwater::kafka
