// The C++ half of test_codec.py. It answers each line of its input with lines of JSON, in which all
// bytes and text are hex.
//
//   served                    the served requests
//   Request HEX               the fields of that frame, and the frame encoded again
//   Response KEY VERSION HEX  the same
//   batch CODEC HEX           that batch as a topic with this codec stores it, and as built anew

#include <iostream>
#include <source_location>

#include "proto/kafka/codec.h"
#include "proto/kafka/records.h"
#include "proto/kafka/served.h"
#include "proto/kafka/validate.h"

namespace highwater::kafka {
namespace {

std::string quoted_hex(std::string_view bytes) {
  std::string hex = "\"";
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex + '"';
}

template <class T>
T next_word() {
  T word{};
  CHECK(!(std::cin >> word).fail());
  return word;
}

Bytes next_bytes() {
  const auto hex = next_word<std::string>();
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return Bytes(std::move(bytes));
}

void add(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

// A third kind of wire. It prints a struct as an object whose keys are the places of the
// `wire(...)` calls, from which the test reads the members' names.
class JsonWire {
 public:
  template <class T>
  void operator()(T& field, Presence = {},
                  std::source_location place = std::source_location::current()) {
    add(members_,
        fmt::format("\"{}:{}:{}\":{}", place.file_name(), place.line(), position_++, json(field)));
  }

  template <class T>
  static std::string json(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return std::to_string(static_cast<int64_t>(value));
    } else {
      JsonWire wire;
      value.fields(wire);
      return '{' + wire.members_ + '}';
    }
  }

 private:
  template <class Tag, class Integer>
  static std::string json(Number<Tag, Integer>& number) {
    return json(number.value);
  }

  template <class T>
  static std::string json(std::optional<T>& value) {
    return value ? json(*value) : "null";
  }

  template <class T>
  static std::string json(std::vector<T>& array) {
    std::string items;
    for (T& element : array) add(items, json(element));
    return '[' + items + ']';
  }

  static std::string json(Millis& duration) { return std::to_string(duration.count()); }
  static std::string json(WallTime& time) {
    return std::to_string(time.time_since_epoch().count());
  }
  static std::string json(Uuid& id) { return fmt::format("\"{:016x}{:016x}\"", id.high, id.low); }
  static std::string json(std::string& text) { return quoted_hex(text); }
  static std::string json(Bytes& bytes) { return quoted_hex(bytes.view()); }
  static std::string json(Frame& parts) { return quoted_hex(gather(parts).value().view()); }

  std::string members_;
  int position_ = 0;  // The fields of a Positional all have one place.
};

// `shortest` is the shortest prefix of the frame that decodes, which should be all of it.
template <class Decode, class Encode>
Result<std::string> echo(const Bytes& frame, Decode decode, Encode encode) {
  auto message = decode(frame);
  TRY(message);
  size_t shortest = 0;
  while (!decode(frame.sub(0, shortest))) ++shortest;
  return fmt::format(R"("fields":{},"frame":{},"shortest":{})", JsonWire::json(*message),
                     quoted_hex(gather(encode(*message)).value().view()), shortest);
}

Result<std::string> echo_request() {
  const Bytes frame = next_bytes();
  const auto header = read_request_header(frame);
  TRY(header);
  Result<std::string> echoed = fail("not served");
  ServedRequests::visit(header->api_key, [&]<class Request>(std::type_identity<Request>) {
    echoed = echo(frame, decode_request<Request>, [&](const Request& request) {
      return encode_request(request, header->version, header->correlation_id, header->client_id);
    });
  });
  return echoed;
}

Result<std::string> echo_response() {
  RequestHeader header{next_word<int16_t>(), next_word<int16_t>()};
  const Bytes frame = next_bytes();
  header.correlation_id = read_correlation_id(frame).value();
  Result<std::string> echoed = fail("not served");
  ServedRequests::visit(header.api_key, [&]<class Request>(std::type_identity<Request>) {
    echoed = echo(
        frame, [&](const Bytes& bytes) { return decode_response<Request>(bytes, header.version); },
        [&](const auto& response) { return encode_response<Request>(header, response); });
  });
  return echoed;
}

std::string records_json(const std::vector<Record>& records) {
  const auto nullable = [](const std::optional<Bytes>& bytes) {
    return bytes ? quoted_hex(bytes->view()) : "null";
  };
  std::string list;
  for (const Record& record : records) {
    std::string headers;
    for (const auto& [key, value] : record.headers) {
      add(headers, fmt::format("[{},{}]", nullable(key), nullable(value)));
    }
    add(list, fmt::format("[{},{},{},{},[{}]]", record.offset,
                          record.timestamp.time_since_epoch().count(), nullable(record.key),
                          nullable(record.value), headers));
  }
  return '[' + list + ']';
}

Result<std::string> echo_batch() {
  const Properties setting{{"compression.type", next_word<std::string>()}};
  const auto stored = accept_produced(next_bytes(), ProduceRequest::kApi.newest,
                                      TopicSettings().with(setting).value(), WallTime::max());
  if (!stored) return fail("{}", stored.error().message);
  const auto records = read_records(*stored);
  TRY(records);
  const BatchHeader& header = stored->header;
  const Batch rebuilt = build_batch(
      *records, {header.codec, header.producer_id, header.producer_epoch, header.base_sequence});
  return fmt::format(R"("header":[{},{},{},{},{}],"records":{},"stored":{},"rebuilt":{})",
                     header.producer_id, header.producer_epoch, header.base_sequence,
                     header.last_sequence(), header.max_timestamp.time_since_epoch().count(),
                     records_json(*records), quoted_hex(stored->bytes.view()),
                     quoted_hex(rebuilt.bytes.view()));
}

void print_object(const Result<std::string>& members) {
  fmt::print("{{{}}}\n",
             members ? *members : fmt::format(R"("error":"{}")", members.error().message));
}

void answer(const std::string& command) {
  if (command == "Request") return print_object(echo_request());
  if (command == "Response") return print_object(echo_response());
  if (command == "batch") return print_object(echo_batch());
  CHECK(command == "served");
  ServedRequests::for_each([]<class Request>(std::type_identity<Request>) {
    const Api& api = Request::kApi;
    print_object(fmt::format(R"("key":{},"name":"{}","oldest":{},"newest":{})", api.key, api.name,
                             api.oldest, api.newest));
  });
}

}  // namespace
}  // namespace highwater::kafka

int main() {
  for (std::string command; std::cin >> command;) highwater::kafka::answer(command);
}
