#pragma once

// Whole frames: a header, then a request or a response. `Request` is one of the types under
// messages/. As in Kafka, bytes after the end of a message are ignored: some clients send them.

#include <optional>
#include <string>

#include "proto/kafka/wire_reader.h"
#include "proto/kafka/wire_writer.h"

namespace highwater::kafka {

struct RequestHeader {
  int16_t api_key = 0;
  int16_t version = 0;
  int32_t correlation_id = 0;
  std::optional<std::string> client_id;

  // These never take their flexible form, so that any broker can read them.
  void fields(auto& wire) {
    wire(api_key);
    wire(version);
    wire(correlation_id);
    wire(client_id);
  }
};

// These two work on any frame, even one of an unknown request or version.
Result<RequestHeader> read_request_header(const Bytes& frame);
Result<int32_t> read_correlation_id(const Bytes& response_frame);

// Each of these deals with a header, and leaves the wire at the body, in the body's version.
Result<> begin_request(WireReader& wire, const Api& api);
void begin_request(WireWriter& wire, const Api& api, const RequestHeader& header);
void begin_response(WireReader& wire, const Api& api, int16_t version);
void begin_response(WireWriter& wire, const Api& api, const RequestHeader& header);

template <class Message>
Result<Message> read_body(WireReader& wire, const Api& api) {
  Message message;
  wire(message);
  if (const auto status = wire.status(); !status) {
    return fail("malformed {} message: {}", api.name, status.error().message);
  }
  return message;
}

// Takes the whole frame. Fails if it holds another request, or a version that is not served.
template <class Request>
Result<Request> read_request(WireReader& wire) {
  TRY(begin_request(wire, Request::kApi));
  return read_body<Request>(wire, Request::kApi);
}

template <class Request>
Result<Request> decode_request(const Bytes& frame) {
  WireReader wire(frame);
  return read_request<Request>(wire);
}

template <class Request>
Frame encode_request(const Request& request, int16_t version, int32_t correlation_id,
                     std::optional<std::string> client_id = std::nullopt) {
  WireWriter wire;
  begin_request(wire, Request::kApi,
                {Request::kApi.key, version, correlation_id, std::move(client_id)});
  wire(request);
  return std::move(wire).finish();
}

// Takes the whole frame, and the version in which the request was sent.
template <class Request>
Result<typename Request::Response> decode_response(const Bytes& frame, int16_t version) {
  WireReader wire(frame);
  begin_response(wire, Request::kApi, version);
  return read_body<typename Request::Response>(wire, Request::kApi);
}

// Answers the request that had this header.
template <class Request>
Frame encode_response(const RequestHeader& header, const typename Request::Response& response,
                      ErrorCode* first_error = nullptr) {
  WireWriter wire;
  begin_response(wire, Request::kApi, header);
  wire(response);
  if (first_error) *first_error = wire.first_error();
  return std::move(wire).finish();
}

}  // namespace highwater::kafka
