#include "proto/kafka/codec.h"

#include "proto/kafka/messages/cluster.h"

namespace highwater::kafka {
namespace {

// A client reads the answer to ApiVersions before it knows what the broker speaks. So that answer
// has the oldest header, and the oldest body too if the request was too new.
bool negotiates_versions(const Api& api) { return api.key == ApiVersionsRequest::kApi.key; }

}  // namespace

Result<RequestHeader> read_request_header(const Bytes& frame) {
  WireReader wire(frame);
  RequestHeader header;
  wire(header);
  if (const auto status = wire.status(); !status) {
    return fail("malformed request header: {}", status.error().message);
  }
  return header;
}

Result<int32_t> read_correlation_id(const Bytes& response_frame) {
  if (response_frame.size() < sizeof(int32_t)) {
    return fail("{} bytes are too few for a response", response_frame.size());
  }
  return load_big_endian<int32_t>(response_frame.data());
}

Result<> begin_request(WireReader& wire, const Api& api) {
  RequestHeader header;
  wire(header);
  TRY(wire.status());
  if (header.api_key != api.key) return fail("request {} is not {}", header.api_key, api.name);
  if (!api.serves(header.version)) {
    return fail("{} version {} is not served, only {} to {}", api.name, header.version, api.oldest,
                api.newest);
  }
  wire.set_version(api.at(header.version));
  wire.skip_tagged_fields();
  return {};
}

void begin_request(WireWriter& wire, const Api& api, const RequestHeader& header) {
  wire(header);
  wire.set_version(api.at(header.version));
  wire.write_no_tagged_fields();
}

void begin_response(WireReader& wire, const Api& api, int16_t version) {
  int32_t correlation_id = 0;
  wire(correlation_id);
  wire.set_version(api.at(version));
  if (!negotiates_versions(api)) return wire.skip_tagged_fields();

  WireReader ahead = wire;
  ErrorCode error = ErrorCode::none;
  ahead(error);
  if (error == ErrorCode::unsupported_version) wire.set_version(api.at(0));
}

void begin_response(WireWriter& wire, const Api& api, const RequestHeader& header) {
  CHECK(header.api_key == api.key);
  CHECK(api.serves(header.version) || negotiates_versions(api));
  wire(header.correlation_id);
  wire.set_version(api.at(api.serves(header.version) ? header.version : int16_t{0}));
  if (!negotiates_versions(api)) wire.write_no_tagged_fields();
}

}  // namespace highwater::kafka
