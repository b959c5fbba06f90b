#pragma once

// The four codecs of a batch's records, in the framings that every Kafka client reads.

#include <string>
#include <string_view>

#include "proto/kafka/batch.h"

namespace highwater::kafka {

void append_compressed(std::string& out, Codec codec, std::string_view plain);

// More than any client puts in a batch by default. To expand further is for Work::bulk.
inline constexpr size_t kOrdinaryExpansion = 2 << 20;

// Fails on a damaged stream, and as soon as it has expanded past the limit. Without a codec the
// bytes come back as they are, whatever their size.
Result<Bytes> decompress(Codec codec, const Bytes& compressed, size_t max_expanded_bytes);

}  // namespace highwater::kafka
