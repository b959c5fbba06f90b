#include "storage/checked_batches.h"

#include <algorithm>

namespace highwater::storage {
namespace {

Result<kafka::BatchHeader> take_checked(ChainReader& reader) {
  const size_t header_size = std::min(kafka::BatchHeader::kSize, reader.remaining());
  auto header = kafka::BatchHeader::parse(reader.peek(header_size).view());
  TRY(header);
  if (header->size > reader.remaining()) return fail("it is cut short");
  if (!kafka::crc_matches(*header, reader.take(header->size))) return fail("it fails its CRC");
  return header;
}

}  // namespace

CheckedBatches::CheckedBatches(Chain received) : bytes(std::move(received)) {
  for (ChainReader reader(bytes); reader.remaining() > 0 && !fault;) {
    if (const auto header = take_checked(reader)) {
      headers.push_back(*header);
    } else {
      fault = header.error();
    }
  }
}

}  // namespace highwater::storage
