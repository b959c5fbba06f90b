#include "proto/kafka/compression.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/check.h"
#include "proto/kafka/integers.h"

namespace highwater::kafka {
namespace {

constexpr size_t kLargestDoubling = 32 << 20;
constexpr size_t kLargestReserve = 256 << 20;

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // Adding 16 selects gzip's wrapper over zlib's.
constexpr int kGzipMemoryLevel = 8;

// Java's Snappy framing: this magic, two version numbers, then blocks that each follow their size.
constexpr std::string_view kSnappyMagic("\x82SNAPPY\0", 8);
constexpr std::string_view kSnappyVersions("\0\0\0\1\0\0\0\1", 8);
constexpr size_t kSnappyBlockBytes = 32 << 10;

constexpr std::string_view kLz4Magic = "\x04\x22\x4d\x18";
constexpr int kLz4IndependentBlocksBit = 0x20;
constexpr int kLz4DictionaryBit = 0x01;

// Gives `fill` room at the end of `out`, and keeps as many bytes as it says that it wrote.
void append_up_to(std::string& out, size_t room, auto fill) {
  const size_t before = out.size();
  out.resize_and_overwrite(before + room,
                           [&](char* data, size_t) { return before + fill(data + before, room); });
}

void append_gzip(std::string& out, std::string_view plain) {
  z_stream stream{};
  CHECK(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kGzipMemoryLevel,
                     Z_DEFAULT_STRATEGY) == Z_OK);
  append_up_to(out, deflateBound(&stream, plain.size()), [&](char* to, size_t room) {
    stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
    stream.avail_in = plain.size();
    stream.next_out = reinterpret_cast<Bytef*>(to);
    stream.avail_out = room;
    CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    return stream.total_out;
  });
  deflateEnd(&stream);
}

void append_snappy(std::string& out, std::string_view plain) {
  out.append(kSnappyMagic).append(kSnappyVersions);
  for (size_t position = 0; position < plain.size(); position += kSnappyBlockBytes) {
    const std::string_view block = plain.substr(position, kSnappyBlockBytes);
    const size_t bound = sizeof(int32_t) + snappy::MaxCompressedLength(block.size());
    append_up_to(out, bound, [&](char* to, size_t) {
      size_t size = 0;
      snappy::RawCompress(block.data(), block.size(), to + sizeof(int32_t), &size);
      store_big_endian(to, static_cast<int32_t>(size));
      return sizeof(int32_t) + size;
    });
  }
}

void append_lz4(std::string& out, std::string_view plain) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;
  const size_t bound = LZ4F_compressFrameBound(plain.size(), &preferences);
  append_up_to(out, bound, [&](char* to, size_t room) {
    const size_t size = LZ4F_compressFrame(to, room, plain.data(), plain.size(), &preferences);
    CHECK(!LZ4F_isError(size));
    return size;
  });
}

void append_zstd(std::string& out, std::string_view plain) {
  append_up_to(out, ZSTD_compressBound(plain.size()), [&](char* to, size_t room) {
    const size_t size = ZSTD_compress(to, room, plain.data(), plain.size(), ZSTD_CLEVEL_DEFAULT);
    CHECK(!ZSTD_isError(size));
    return size;
  });
}

std::unexpected<Error> expands_past(size_t limit) {
  return fail("the records expand to more than {} bytes", limit);
}

// What one call to a streaming decoder did.
struct DecoderStep {
  size_t consumed = 0;
  size_t produced = 0;
  bool frame_ended = false;
  const char* error = nullptr;
};

// Runs a streaming decoder over all the input, whose claims about its size are never believed.
Result<> expand_stream(std::string& out, std::string_view codec, std::string_view input,
                       size_t limit, auto decode) {
  const size_t first_guess = 4 * input.size() + 1024;
  while (true) {
    const size_t spare = out.capacity() - out.size();
    const size_t wanted = spare >= 1024 ? spare : std::max(out.size(), first_guess);
    // One byte past the limit shows that the stream exceeds it.
    const size_t allowed = std::min(wanted - 1, limit - out.size()) + 1;
    // Doubling to the end would hold the limit and half as much again. Untouched pages are free.
    if (out.size() + allowed > kLargestDoubling) out.reserve(std::min(limit, kLargestReserve) + 1);
    DecoderStep step;
    append_up_to(out, allowed, [&](char* to, size_t room) {
      step = decode(input, to, room);
      return step.produced;
    });
    input.remove_prefix(step.consumed);
    if (step.error != nullptr) return fail("the {} stream is damaged: {}", codec, step.error);
    if (out.size() > limit) return expands_past(limit);
    if (step.frame_ended && input.empty()) return {};
    if (step.consumed + step.produced == 0) return fail("the {} stream is cut short", codec);
  }
}

Result<> expand_gzip(std::string& out, std::string_view compressed, size_t limit) {
  z_stream stream{};
  CHECK(inflateInit2(&stream, kGzipWindowBits) == Z_OK);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  return expand_stream(
      out, "gzip", compressed, limit, [&](std::string_view in, char* to, size_t room) {
        stream.next_in = reinterpret_cast<const Bytef*>(in.data());
        stream.avail_in = in.size();
        stream.next_out = reinterpret_cast<Bytef*>(to);
        stream.avail_out = room;
        const int status = inflate(&stream, Z_NO_FLUSH);
        DecoderStep step{in.size() - stream.avail_in, static_cast<uInt>(room) - stream.avail_out,
                         status == Z_STREAM_END};
        if (step.frame_ended) {
          inflateReset(&stream);  // Another member may follow.
        } else if (status != Z_OK && status != Z_BUF_ERROR) {
          step.error = stream.msg != nullptr ? stream.msg : zError(status);
        }
        return step;
      });
}

Result<> expand_snappy_block(std::string& out, std::string_view block, size_t limit) {
  size_t size = 0;
  bool intact = snappy::GetUncompressedLength(block.data(), block.size(), &size);
  if (intact && size > limit - out.size()) return expands_past(limit);
  if (intact) {
    append_up_to(out, size, [&](char* to, size_t) {
      intact = snappy::RawUncompress(block.data(), block.size(), to);
      return intact ? size : 0;
    });
  }
  if (!intact) return fail("the snappy stream is damaged");
  return {};
}

Result<> expand_snappy(std::string& out, std::string_view input, size_t limit) {
  if (!input.starts_with(kSnappyMagic)) {
    TRY(expand_snappy_block(out, input, limit));
    return {};
  }
  while (!input.empty()) {
    const bool at_header = input.starts_with(kSnappyMagic);  // Streams may be concatenated.
    size_t length = at_header ? kSnappyMagic.size() + kSnappyVersions.size() : sizeof(uint32_t);
    if (!at_header && length <= input.size()) length += load_big_endian<uint32_t>(&input.front());
    if (length > input.size()) return fail("the snappy stream is cut short");
    if (!at_header) {
      TRY(expand_snappy_block(out, input.substr(0, length).substr(sizeof(uint32_t)), limit));
    }
    input.remove_prefix(length);
  }
  return {};
}

// Java reads one frame of independent blocks. Storing anything else would stop its consumers at
// that batch for good.
Result<> expand_lz4(std::string& out, std::string_view compressed, size_t limit) {
  if (!compressed.starts_with(kLz4Magic) || compressed.size() == kLz4Magic.size()) {
    return fail("the lz4 stream does not start with a frame");
  }
  const char flags = compressed[kLz4Magic.size()];
  if ((flags & kLz4IndependentBlocksBit) == 0 || (flags & kLz4DictionaryBit) != 0) {
    return fail("the lz4 stream has linked blocks or a dictionary");
  }
  LZ4F_dctx* context = nullptr;
  CHECK(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> closer(
      context, LZ4F_freeDecompressionContext);
  return expand_stream(
      out, "lz4", compressed, limit, [&](std::string_view in, char* to, size_t room) {
        DecoderStep step{in.size(), room};
        const size_t hint =
            LZ4F_decompress(context, to, &step.produced, in.data(), &step.consumed, nullptr);
        if (LZ4F_isError(hint)) return DecoderStep{.error = LZ4F_getErrorName(hint)};
        step.frame_ended = hint == 0;
        if (step.frame_ended && step.consumed < in.size()) step.error = "bytes follow its frame";
        return step;
      });
}

Result<> expand_zstd(std::string& out, std::string_view compressed, size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  CHECK(context != nullptr);
  return expand_stream(out, "zstd", compressed, limit,
                       [&](std::string_view in, char* to, size_t room) {
                         ZSTD_inBuffer input{in.data(), in.size(), 0};
                         ZSTD_outBuffer output{to, room, 0};
                         const size_t hint = ZSTD_decompressStream(context.get(), &output, &input);
                         if (ZSTD_isError(hint))
                           return DecoderStep{.error = ZSTD_getErrorName(hint)};
                         return DecoderStep{input.pos, output.pos, hint == 0};
                       });
}

}  // namespace

void append_compressed(std::string& out, Codec codec, std::string_view plain) {
  switch (codec) {
    case Codec::none:
      out += plain;
      return;
    case Codec::gzip:
      return append_gzip(out, plain);
    case Codec::snappy:
      return append_snappy(out, plain);
    case Codec::lz4:
      return append_lz4(out, plain);
    case Codec::zstd:
      return append_zstd(out, plain);
  }
}

Result<Bytes> decompress(Codec codec, const Bytes& compressed, size_t max_expanded_bytes) {
  if (codec == Codec::none) return compressed;
  const auto expand = codec == Codec::gzip     ? expand_gzip
                      : codec == Codec::snappy ? expand_snappy
                      : codec == Codec::lz4    ? expand_lz4
                                               : expand_zstd;
  std::string out;
  TRY(expand(out, compressed.view(), max_expanded_bytes));
  return Bytes(std::move(out));
}

}  // namespace highwater::kafka
