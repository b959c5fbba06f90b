#include "proto/kafka/wire_reader.h"

namespace highwater::kafka {

Result<> WireReader::status() const {
  if (fault_ == nullptr) return {};
  return fail("{}, at byte {} of {}", fault_, fault_position_, frame_.size());
}

void WireReader::skip_tagged_fields() {
  for (size_t count = take_tag_count(); count > 0 && fault_ == nullptr; --count) {
    take_tagged_field();
  }
}

void WireReader::read(bool& value) {
  int8_t byte = 0;
  read(byte);
  value = byte != 0;
}

void WireReader::read(Millis& duration) {
  int32_t count = 0;
  read(count);
  duration = Millis(count);
}

void WireReader::read(WallTime& time) {
  int64_t count = 0;
  read(count);
  time = WallTime(Millis(count));
}

void WireReader::read(Uuid& id) {
  read(id.high);
  read(id.low);
}

void WireReader::read(std::string& text) { text = take_string(false).value_or(""); }

void WireReader::read(std::optional<std::string>& text) { text = take_string(null_allowed_); }

void WireReader::read(Bytes& bytes) {
  const std::string_view taken = take(take_length<int32_t>(true).value_or(0));
  bytes = taken.empty() ? Bytes() : frame_.sub(taken.data() - frame_.data(), taken.size());
}

void WireReader::read(Frame& parts) {
  Bytes bytes;
  read(bytes);
  parts.clear();
  if (!bytes.empty()) parts.emplace_back(std::move(bytes));
}

std::string_view WireReader::take(size_t size) {
  if (size > rest_.size()) {
    give_up("a field runs past the end");
    return {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

uint32_t WireReader::take_unsigned() {
  uint32_t value = 0;
  if (take_varint(rest_, value)) return value;
  give_up("a varint is cut short or too long");
  return 0;
}

// Whatever a length counts takes at least a byte, so it cannot exceed what remains.
template <class Fixed>
std::optional<size_t> WireReader::take_length(bool nullable) {
  int64_t length = 0;
  if (version_.flexible) {
    length = int64_t{take_unsigned()} - 1;
  } else {
    Fixed fixed = 0;
    read(fixed);
    length = fixed;
  }
  if (length < 0 && !nullable) give_up("a required field is null");
  if (length > std::ssize(rest_)) give_up("a length runs past the end");
  if (length < 0 || fault_ != nullptr) return std::nullopt;
  return length;
}

std::optional<std::string_view> WireReader::take_string(bool nullable) {
  const auto length = take_length<int16_t>(nullable);
  if (!length) return std::nullopt;
  if (*length > kMaxStringBytes) give_up("a string is longer than 32767 bytes");
  return take(*length);
}

std::optional<size_t> WireReader::take_count(size_t element_memory, bool nullable) {
  const auto count = take_length<int32_t>(nullable);
  if (count) spend_memory(*count * element_memory);
  return count;
}

// Tags are charged like elements, which bounds the time spent on unknown ones.
size_t WireReader::take_tag_count() {
  if (!version_.flexible) return 0;
  const size_t count = take_unsigned();
  spend_memory(count * sizeof(TaggedField));
  return count;
}

WireReader::TaggedField WireReader::take_tagged_field() {
  const int64_t tag = take_unsigned();
  return {tag, take(take_unsigned())};
}

void WireReader::spend_memory(size_t bytes) {
  if (bytes > memory_left_) return give_up("the message has too many elements");
  memory_left_ -= bytes;
}

void WireReader::give_up(const char* fault) {
  if (fault_ != nullptr) return;
  fault_ = fault;
  fault_position_ = rest_.data() - frame_.data();
  rest_ = {};
}

}  // namespace highwater::kafka
