#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include <deque>

#include "base/os/posix_disk.h"
#include "base/os/posix_file.h"
#include "base/os/send_queue.h"
#include "base/os/tcp_network.h"
#include "base/world/random.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

constexpr size_t kFrameLimit = 32 << 20;

std::string length_prefix(int32_t length) {
  const uint32_t big_endian = htonl(length);
  return {reinterpret_cast<const char*>(&big_endian), sizeof(big_endian)};
}

std::string framed(const std::string& body) {
  return length_prefix(static_cast<int32_t>(body.size())) + body;
}

struct Connections : LoopTest {
  using End = LinkEnd<Bytes, Frame>;

  Connections() {
    EXPECT_TRUE(network.listen(port.address, kFrameLimit, [this](auto connection) {
      accepted.emplace_back(std::move(connection)).after_message = after_message;
    }));
  }

  End& await_accepted(size_t index) {
    EXPECT_TRUE(eventually([&] { return accepted.size() > index; }));
    return *in_turn([&] { return &accepted.at(index); });
  }

  End& connect(const Address& address) {
    return *in_turn([&] { return &dialed.emplace_back(network.connect(address, kFrameLimit)); });
  }

  std::shared_ptr<File> file_of(const std::string& content) {
    auto file = disk->create("file").value();
    EXPECT_TRUE(file->append(Chain(Bytes(content))));
    return file;
  }

  ReservedPort port;
  std::unique_ptr<PosixDisk> disk = PosixDisk::lock(loop, directory.path).value();
  TcpNetwork network{loop};
  std::function<void(End&)> after_message;
  std::deque<End> accepted;
  std::deque<End> dialed;
};

TEST_F(Connections, OverLoopbackNeitherEndIsPaced) {
  const ReservedPort other;
  std::vector<Descriptor> ends;
  TcpDialer dialer(loop);
  auto [listener, attempt] = in_turn([&] {
    auto opened = TcpListener::open(loop, other.address,
                                    [&](Descriptor end) { ends.push_back(std::move(end)); });
    return std::pair(std::move(opened).value(), dialer.dial(other.address, [&](auto end) {
      ends.push_back(std::move(end).value());
    }));
  });
  EXPECT_TRUE(eventually([&] { return ends.size() == 2; }));
  in_turn([&] { listener.reset(); });

  for (const Descriptor& end : ends) {
    std::array<char, 16> name{};
    socklen_t size = name.size();
    ASSERT_EQ(::getsockopt(end.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &size), 0);
    EXPECT_STREQ(name.data(), "reno");
  }
}

TEST_F(Connections, FramesArriveWholeHoweverTheBytesAreSplit) {
  Random random(7);
  std::vector<Bytes> bodies;
  std::string stream;
  for (int i = 0; i < 150; ++i) {
    const size_t around =
        random.pick(std::vector{0, 0, 0, 100, 16 << 10, (120 << 10) - 8, 700'000});
    stream += framed(std::string(bodies.emplace_back(noise(around + random.below(9), i)).view()));
  }

  RawClient client(port.address);
  End& server = await_accepted(0);
  for (std::string_view rest = stream; !rest.empty();) {
    const size_t most = random.pick(std::vector{1, 3, 5, 1000, 100'000, 500'000});
    const std::string_view piece = rest.substr(0, 1 + random.below(most));
    client.send(piece);
    rest.remove_prefix(piece.size());
    std::this_thread::sleep_for(100us);
  }
  ASSERT_TRUE(eventually([&] { return server.messages.size() == bodies.size(); }));
  EXPECT_TRUE(server.messages == bodies);
}

TEST_F(Connections, AFrameMaySplitAtEveryByte) {
  RawClient client(port.address);
  End& server = await_accepted(0);
  for (const char byte : framed("ab") + framed("") + framed("c")) {
    client.send({&byte, 1});
    std::this_thread::sleep_for(1ms);
  }
  ASSERT_TRUE(eventually([&] { return server.messages.size() == 3; }));
  EXPECT_TRUE(server.messages == (std::vector{Bytes("ab"), Bytes(), Bytes("c")}));
}

TEST_F(Connections, ABadLengthClosesOnlyItsConnectionAfterTheFramesBeforeIt) {
  in_turn([&] { after_message = [](End& end) { end.link->send({end.messages.back()}); }; });
  RawClient good(port.address);
  size_t index = 0;
  for (const int32_t length : {-1, INT32_MIN, INT32_MAX, int32_t{kFrameLimit + 1}}) {
    RawClient bad(port.address);
    End& server = await_accepted(++index);
    bad.send(framed("fine") + length_prefix(length));
    EXPECT_EQ(bad.receive_until_closed(), framed("fine"));
    EXPECT_THAT(in_turn([&] { return server.closed.value_or(""); }),
                testing::HasSubstr(fmt::format("claims {} bytes", length)));
  }
  good.send(framed("still here"));
  EXPECT_EQ(good.receive(14), framed("still here"));
}

TEST_F(Connections, AFrameOfExactlyTheLimitGetsThrough) {
  const Bytes body(noise(kFrameLimit));
  End& client = connect(port.address);
  in_turn([&] { client.link->send({body}); });
  End& server = await_accepted(0);
  ASSERT_TRUE(eventually([&] { return !server.messages.empty(); }));
  EXPECT_TRUE(server.messages[0] == body);
}

TEST_F(Connections, APauseHoldsBackEvenFramesThatWereAlreadyRead) {
  in_turn([&] { after_message = [](End& end) { end.link->pause_reading(true); }; });
  RawClient client(port.address);
  End& server = await_accepted(0);
  client.send(framed("1") + framed("2") + framed("3"));
  ASSERT_TRUE(eventually([&] { return !server.messages.empty(); }));
  client.send(framed("4"));
  linger();
  for (size_t seen = 1; seen < 4; ++seen) {
    in_turn([&] {
      server.link->pause_reading(false);
      EXPECT_EQ(server.messages.size(), seen);
    });
    ASSERT_TRUE(eventually([&] { return server.messages.size() > seen; }));
  }
  EXPECT_TRUE(server.messages == (std::vector{Bytes("1"), Bytes("2"), Bytes("3"), Bytes("4")}));
}

TEST_F(Connections, DrainOnlyOnceTheOtherEndHasRead) {
  RawClient client(port.address);
  End& server = await_accepted(0);
  const std::string body = noise(24 << 20);
  in_turn([&] {
    server.link->send({Bytes(body)});
    EXPECT_EQ(server.link->unsent_bytes(), body.size() + 4);
  });
  linger();
  EXPECT_TRUE(in_turn([&] { return server.link->unsent_bytes() > 0 && server.drains == 0; }));
  EXPECT_TRUE(client.receive(body.size() + 4) == framed(body));
  EXPECT_TRUE(eventually([&] { return server.drains == 1; }));
}

TEST_F(Connections, SendFileRangesOfEverySizeAmongOtherParts) {
  const std::string content = noise(6 << 20);
  const auto file = file_of(content);
  RawClient client(port.address);
  End& server = await_accepted(0);
  std::string expected;
  in_turn([&] {
    for (const size_t length : {0, 1, 16 << 10, (16 << 10) + 1, 5 << 20, 300}) {
      server.link->send({Bytes("head"), FileRange{file, 7, length}, FileRange{file, 1, length},
                         Bytes(), Bytes("tail")});
      expected += framed("head" + content.substr(7, length) + content.substr(1, length) + "tail");
    }
    for (size_t i = 0; i < 1000; ++i) {
      server.link->send({FileRange{file, i, 1000}});
      expected += framed(content.substr(i, 1000));
    }
  });
  EXPECT_TRUE(client.receive(expected.size()) == expected);
}

TEST_F(Connections, ARangeThatHasLeftThePageCacheClosesTheConnection) {
  const std::string content = noise(5 << 20);
  const auto file = std::static_pointer_cast<PosixFile>(file_of(content));
  ASSERT_TRUE(file->sync());
  ASSERT_EQ(::posix_fadvise(file->descriptor(), 0, 0, POSIX_FADV_DONTNEED), 0);
  if (file->seems_cached(0, 1 << 20)) GTEST_SKIP() << "this file system lives in memory";
  RawClient client(port.address);
  End& server = await_accepted(0);
  in_turn([&] { server.link->send({FileRange{file, 5, 3 << 20}}); });
  EXPECT_EQ(client.receive_until_closed(), length_prefix(3 << 20));
  EXPECT_THAT(in_turn([&] { return server.closed.value_or(""); }),
              testing::HasSubstr("left the page cache"));
}

TEST_F(Connections, TlsTakesARangeInStepsAndOnlyWhileItIsInThePageCache) {
  const std::string content = noise(5 << 20);
  const auto file = std::static_pointer_cast<PosixFile>(file_of(content));
  SendQueue queue;
  queue.push({Bytes("head"), FileRange{file, 5, 3 << 20}});
  EXPECT_TRUE(queue.take(100'008).value() ==
              length_prefix((3 << 20) + 4) + "head" + content.substr(5, 100'000));
  EXPECT_TRUE(queue.take(100'000).value() == content.substr(100'005, 100'000));

  ASSERT_TRUE(file->sync());
  file->drop_clean_pages();
  if (file->seems_cached(200'005, 100'000)) GTEST_SKIP() << "this file system lives in memory";
  EXPECT_THAT(error_of(queue.take(100'000)), testing::HasSubstr("left the page cache"));
}

TEST_F(Connections, ARangePastTheEndOfItsFileClosesTheConnection) {
  RawClient client(port.address);
  End& server = await_accepted(0);
  in_turn([&] {
    server.link->send({FileRange{file_of("short"), 0, 100}});
    server.link->send({Bytes("must not follow")});
  });
  EXPECT_EQ(client.receive_until_closed(), length_prefix(100) + "short");
  EXPECT_THAT(in_turn([&] { return server.closed.value_or(""); }),
              testing::HasSubstr("file ended"));
}

TEST_F(Connections, AClientThatLeavesDuringSendfileOnlyClosesItsConnection) {
  const auto file = file_of(noise(1 << 20));
  RawClient client(port.address);
  End& server = await_accepted(0);
  in_turn([&] {
    server.link->pause_reading(true);
    client.close();
    for (int i = 0; i < 50; ++i) server.link->send({FileRange{file, 0, file->size()}});
  });
  EXPECT_TRUE(eventually([&] { return server.closed.has_value(); }));
}

TEST_F(Connections, OneDestroyedInItsCallbackSendsItsReplyAndHearsNoMore) {
  in_turn([&] {
    after_message = [](End& end) {
      end.link->send({Bytes("goodbye")});
      end.link.reset();
    };
  });
  RawClient client(port.address);
  End& server = await_accepted(0);
  client.send(framed("1") + framed("2"));
  EXPECT_EQ(client.receive_until_closed(), framed("goodbye"));
  EXPECT_TRUE(in_turn([&] { return server.messages.size() == 1 && !server.closed; }));
}

TEST_F(Connections, ConnectByNameAndSendWhatWasQueuedMeanwhile) {
  in_turn([&] {
    network.connect({"localhost", port.address.port}, kFrameLimit).reset();
    dialed.emplace_back(network.connect({"localhost", port.address.port}, kFrameLimit));
    dialed.back().link->send({Bytes("early")});
  });
  End& server = await_accepted(0);
  ASSERT_TRUE(eventually([&] { return !server.messages.empty(); }));
  EXPECT_EQ(server.messages[0].view(), "early");
  in_turn([&] { server.link.reset(); });
  EXPECT_TRUE(eventually([&] { return dialed.back().closed.has_value(); }));
}

TEST_F(Connections, ARefusalNamesTheAddress) {
  const ReservedPort nobody;
  End& client = connect(nobody.address);
  ASSERT_TRUE(eventually([&] { return client.closed.has_value(); }));
  EXPECT_EQ(client.closed,
            "cannot connect to " + nobody.address.to_string() + ": Connection refused");
}

TEST_F(Connections, ATakenPortIsNamed) {
  EXPECT_EQ(error_of(in_turn([&] { return network.listen(port.address, 1, [](auto) {}); })),
            "cannot listen on " + port.address.to_string() + ": Address already in use");
}

TEST_F(Connections, AreAcceptedAgainAfterDescriptorsRanOut) {
  RawClient client;
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  client.connect(port.address);
  client.send(framed("patient"));
  linger();
  EXPECT_TRUE(in_turn([&] { return accepted.empty(); }));
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);

  End& server = await_accepted(0);
  EXPECT_TRUE(eventually([&] { return server.messages.size() == 1; }));
}

}  // namespace
}  // namespace highwater::os
