#include "cli/record_text.h"

namespace highwater::cli {
namespace {

std::string escaped_bytes(const std::optional<Bytes>& bytes) {
  return bytes ? fmt::format("{:?}", bytes->view()) : "null";
}

Document bytes_document(const std::optional<Bytes>& bytes) {
  if (!bytes) return nullptr;
  Document text = bytes->view();
  // Only valid UTF-8 comes out the same whether invalid bytes are dropped or replaced.
  if (text.dump(-1, ' ', false, Document::error_handler_t::ignore) == document_line(text)) {
    return text;
  }
  std::string hex;
  for (const char byte : bytes->view()) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return {{"hex", hex}};
}

}  // namespace

std::string record_line(const kafka::Record& record) {
  std::string line = fmt::format("{}: key {} value {}", record.offset, escaped_bytes(record.key),
                                 escaped_bytes(record.value));
  for (const auto& [name, value] : record.headers) {
    line += fmt::format(" header {}={}", escaped_bytes(name), escaped_bytes(value));
  }
  return line;
}

Document record_document(const kafka::Record& record) {
  Document headers = Document::array();
  for (const auto& [name, value] : record.headers) {
    headers.push_back({{"key", bytes_document(name)}, {"value", bytes_document(value)}});
  }
  return {{"offset", record.offset.value},
          {"timestamp", record.timestamp.time_since_epoch().count()},
          {"key", bytes_document(record.key)},
          {"value", bytes_document(record.value)},
          {"headers", std::move(headers)}};
}

}  // namespace highwater::cli
