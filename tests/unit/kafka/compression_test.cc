#include "proto/kafka/compression.h"

#include "tests/unit/kafka/samples.h"

namespace highwater::kafka {
namespace {

using testing::HasSubstr;

constexpr size_t kSnappyHeaderBytes = 16;

std::string compressed(Codec codec, std::string_view plain) {
  std::string out;
  append_compressed(out, codec, plain);
  return out;
}

Result<Bytes> expanded(Codec codec, std::string_view stream, size_t limit = 1 << 20) {
  return decompress(codec, copy_of(stream), limit);
}

TEST(Compression, ExpandsUpToTheLimitAndNotOneByteMore) {
  Random random(1);
  for (const Codec codec : kRealCodecs) {
    for (const size_t size : {1, 1024, 32 << 10, (64 << 10) + 1, 300'000}) {
      for (const std::string& plain : {noise(random, size), std::string(size, 'a')}) {
        const std::string stream = compressed(codec, plain);
        ASSERT_TRUE(expanded(codec, stream, size).value().view() == plain);
        ASSERT_TRUE(expanded(codec, stream, SIZE_MAX).value().view() == plain);
        ASSERT_THAT(failure_of(expanded(codec, stream, size - 1)), HasSubstr("expand to more"));
      }
    }
  }
}

// The damage at the end would be reported if the limit were checked only after expanding.
TEST(Compression, StopsABombAtTheLimit) {
  for (const Codec codec : kRealCodecs) {
    std::string bomb = compressed(codec, std::string(16 << 20, '\0'));
    bomb.resize(bomb.size() - 5);
    EXPECT_THAT(failure_of(expanded(codec, bomb)), HasSubstr("more than 1048576 bytes"));
  }
  EXPECT_THAT(failure_of(expanded(Codec::snappy, "\xff\xff\xff\xff\x0f")), HasSubstr("more than"));
}

TEST(Compression, RefusesAStreamCutAtAnyLengthOrFollowedByGarbage) {
  Random random(2);
  for (const Codec codec : kRealCodecs) {
    const std::string stream = compressed(codec, noise(random, 100) + std::string(100, 'a'));
    for (size_t size = 0; size < stream.size(); ++size) {
      const bool is_empty_stream = codec == Codec::snappy && size == kSnappyHeaderBytes;
      ASSERT_EQ(expanded(codec, stream.substr(0, size)).has_value(), is_empty_stream) << size;
    }
    EXPECT_FALSE(expanded(codec, stream + "x"));
  }
}

TEST(Compression, ReadsSnappyWithoutJavasFraming) {
  const std::string raw = compressed(Codec::snappy, "bare").substr(kSnappyHeaderBytes + 4);
  EXPECT_EQ(expanded(Codec::snappy, raw).value().view(), "bare");
}

TEST(Compression, ReadsConcatenatedStreamsWhereJavaDoes) {
  for (const Codec codec : {Codec::gzip, Codec::snappy, Codec::zstd}) {
    const std::string stream = compressed(codec, "one") + compressed(codec, "two");
    EXPECT_EQ(expanded(codec, stream).value().view(), "onetwo");
  }
}

TEST(Compression, RefusesLz4ThatJavaCannotRead) {
  std::string stream = compressed(Codec::lz4, "one");
  EXPECT_THAT(failure_of(expanded(Codec::lz4, stream + stream)), HasSubstr("follow its frame"));
  stream[4] &= ~0x20;
  EXPECT_THAT(failure_of(expanded(Codec::lz4, stream)), HasSubstr("linked blocks"));
}

}  // namespace
}  // namespace highwater::kafka
