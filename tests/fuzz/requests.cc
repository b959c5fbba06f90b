// Any frame is refused with a reason, or is a request that survives being written and read again.

#include "proto/kafka/codec.h"
#include "proto/kafka/served.h"
#include "tests/fuzz/target.h"

namespace highwater::fuzz {
namespace {

using namespace kafka;

// Stands in for a wire, and gives every string, array and optional field of a message some content.
struct Populator {
  template <class T>
  void operator()(T& field, Presence = {}) {
    if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>) {
      field = T("text");
    } else if constexpr (requires { field.emplace_back(); }) {
      (*this)(field.emplace_back());
    } else if constexpr (requires { field.emplace(); }) {
      (*this)(field.emplace());
    } else if constexpr (requires { field.fields(*this); }) {
      field.fields(*this);
    }
  }
};

template <class Request>
Bytes written(const Request& request, const RequestHeader& header) {
  return gather(encode_request(request, header.version, header.correlation_id, header.client_id))
      .value();
}

template <class Request>
Result<Bytes> rewritten(const Bytes& frame, const RequestHeader& header) {
  const auto request = decode_request<Request>(frame);
  TRY(request);
  CHECK(Request::kApi.serves(header.version));
  return written(*request, header);
}

Result<Bytes> rewritten(std::string_view bytes) {
  // In a block of exactly its size, so that the sanitizer sees a read of one byte too many.
  const auto block = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  const Bytes frame(block, {block->data(), block->size()});
  const auto header = read_request_header(frame);
  TRY(header);
  Result<Bytes> result = fail("the request is not served");
  ServedRequests::visit(header->api_key, [&]<class Request>(std::type_identity<Request>) {
    result = rewritten<Request>(frame, *header);
  });
  return result;
}

}  // namespace

void check(std::string_view input) {
  const auto shortest = rewritten(input);
  if (!shortest) return CHECK(is_one_line(shortest.error().message));

  const std::string frame(shortest->view());
  CHECK(frame.size() <= input.size());  // Reading invents nothing.
  CHECK(rewritten(frame).value() == *shortest);
  CHECK(rewritten(frame + "spare").value() == *shortest);
  CHECK(!rewritten(frame.substr(0, frame.size() - 1)));
  CHECK(!rewritten(frame.substr(0, frame.size() / 2)));
}

std::vector<std::string> seeds() {
  std::vector<std::string> frames;
  ServedRequests::for_each([&]<class Request>(std::type_identity<Request>) {
    Request request;
    Populator{}(request);
    for (int16_t version = Request::kApi.oldest; version <= Request::kApi.newest; ++version) {
      const Bytes frame = written(request, {Request::kApi.key, version, 7, "client"});
      CHECK(rewritten(frame.view()).value() == frame);
      frames.emplace_back(frame.view());
    }
  });
  return frames;
}

}  // namespace highwater::fuzz
