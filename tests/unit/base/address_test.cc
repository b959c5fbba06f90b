#include "base/address.h"

#include <gtest/gtest.h>

namespace highwater {
namespace {

TEST(Address, ReadsWhatItPrints) {
  const std::pair<std::string, Address> cases[] = {{"broker-1:9092", {"broker-1", 9092}},
                                                   {"127.0.0.1:65535", {"127.0.0.1", 65535}},
                                                   {"[::1]:0", {"::1", 0}},
                                                   {":1", {"", 1}}};
  for (const auto& [text, address] : cases) {
    EXPECT_EQ(Address::parse(text).value(), address);
    EXPECT_EQ(address.to_string(), text);
  }
}

TEST(Address, NeedsAWholePortInRange) {
  for (const char* text : {"", "host", "host:", "host:65536", "host:-1", "host:90x", "[::1]"}) {
    EXPECT_FALSE(Address::parse(text)) << text;
  }
}

TEST(Address, IsLoopbackOnlyIfItCannotBeAnythingElse) {
  for (const char* host : {"127.0.0.1", "127.9.9.9", "::1", "0:0:0:0:0:0:0:1", "LocalHost"}) {
    EXPECT_TRUE(Address{host}.is_loopback()) << host;
  }
  for (const char* host :
       {"", "0", "0.0.0.0", "::", "128.0.0.1", "127.0.0.1.test", "localhost.x"}) {
    EXPECT_FALSE(Address{host}.is_loopback()) << host;
  }
}

}  // namespace
}  // namespace highwater
