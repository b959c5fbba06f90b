#include <deque>

#include "broker/server/grpc_peers.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

constexpr size_t kMostConnections = 16;

Chain message_of(std::string text) { return Chain(Bytes(std::move(text))); }

struct PeerStreams : LoopTest {
  using End = LinkEnd<Chain, Chain>;

  PeerStreams() {
    EXPECT_TRUE(in_turn([&] {
      return peers->listen(port.address, [this](Service service, auto stream) {
        services.push_back(service);
        accepted.emplace_back(std::move(stream)).after_message = after_message;
      });
    }));
  }

  End& connect(const Address& address, Service service = Service::replication) {
    return *in_turn([&] { return &dialed.emplace_back(peers->connect(address, service)); });
  }

  End& await_accepted(size_t index) {
    EXPECT_TRUE(eventually([&] { return accepted.size() > index; }));
    return *in_turn([&] { return &accepted.at(index); });
  }

  bool probe(const Address& address) {
    return await<bool>([&](auto refused) { peers->probe(address, refused); });
  }

  ReservedPort port;
  std::function<void(End&)> after_message;
  std::vector<Service> services;
  std::vector<size_t> closings;
  std::optional<GrpcPeers> peers{
      std::in_place, loop,
      AcceptedPeers::Limit{.connections = kMostConnections,
                           .on_closed = [this](size_t count) { closings.push_back(count); }}};
  std::deque<End> accepted;
  std::deque<End> dialed;
};

TEST_F(PeerStreams, ReachTheirServiceAndEitherEndMaySpeakFirst) {
  size_t index = 0;
  for (const Service service : {Service::raft, Service::controller, Service::replication}) {
    End& client = connect({"localhost", port.address.port}, service);
    End& server = await_accepted(index++);
    EXPECT_EQ(services.back(), service);
    in_turn([&] { server.link->send(message_of("welcome")); });
    ASSERT_TRUE(eventually([&] { return !client.messages.empty(); }));
    EXPECT_EQ(client.messages[0].flatten().view(), "welcome");
  }
}

TEST_F(PeerStreams, CarryMessagesOfAnySizeAndAnyPiecesInOrder) {
  std::vector<Chain> sent{Chain(), message_of("x"), message_of(noise(20 << 20))};
  Chain& pieces = sent.emplace_back();
  for (size_t i = 1; i < 1500; ++i) pieces.append(Bytes(noise(i, i)));
  for (size_t i = 0; i < 500; ++i) sent.push_back(message_of(noise(i * 7, i)));
  in_turn([&] {
    after_message = [](End& end) { end.link->send(end.messages.back()); };
    End& client = dialed.emplace_back(peers->connect(port.address, Service::replication));
    for (const Chain& message : sent) client.link->send(message);
    EXPECT_GT(client.link->unsent_bytes(), 20U << 20);
  });

  const End& client = dialed.back();
  ASSERT_TRUE(
      eventually([&] { return client.messages.size() == sent.size() && client.drains > 0; }));
  for (size_t i = 0; i < sent.size(); ++i) {
    ASSERT_TRUE(client.messages[i].flatten() == sent[i].flatten()) << "message " << i;
  }
}

TEST_F(PeerStreams, APauseHoldsMessagesBack) {
  End& client = connect(port.address);
  End& server = await_accepted(0);
  in_turn([&] {
    server.link->pause_reading(true);
    for (const char* text : {"1", "2", "3"}) client.link->send(message_of(text));
  });
  linger();
  in_turn([&] {
    server.link->pause_reading(false);
    EXPECT_TRUE(server.messages.empty());
  });
  ASSERT_TRUE(eventually([&] { return server.messages.size() == 3; }));
  EXPECT_EQ(server.messages[0].flatten().view(), "1");
}

TEST_F(PeerStreams, ACloseIsSeenAtTheOtherEnd) {
  End& leaving_client = connect(port.address);
  End& left_server = await_accepted(0);
  End& left_client = connect(port.address);
  End& leaving_server = await_accepted(1);
  in_turn([&] {
    leaving_client.link.reset();
    leaving_server.link.reset();
  });
  EXPECT_TRUE(eventually([&] { return left_server.closed && left_client.closed; }));
  EXPECT_FALSE(leaving_client.closed || leaving_server.closed);
}

TEST_F(PeerStreams, OneDestroyedInItsCallbackHearsNoMore) {
  in_turn([&] { after_message = [](End& end) { end.link.reset(); }; });
  End& client = connect(port.address);
  in_turn([&] {
    for (int i = 0; i < 10; ++i) client.link->send(message_of("again"));
  });
  ASSERT_TRUE(eventually([&] { return client.closed.has_value(); }));
  EXPECT_EQ(await_accepted(0).messages.size(), 1U);
}

TEST_F(PeerStreams, LeaveNoDescriptorsBehind) {
  const auto open_descriptors = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  };
  const auto before = open_descriptors();
  for (size_t i = 0; i < 40; ++i) {
    End& client = connect(port.address);
    End& server = await_accepted(i);
    in_turn([&] { (i % 2 == 0 ? client : server).link.reset(); });
    ASSERT_TRUE(eventually([&] { return !client.link && !server.link; }));
  }
  EXPECT_TRUE(eventually([&] { return open_descriptors() < before + 4; }));
}

TEST_F(PeerStreams, ARefusalIsNotRemembered) {
  const ReservedPort late;
  End& refused = connect(late.address);
  ASSERT_TRUE(eventually([&] { return refused.closed.has_value(); }));
  EXPECT_THAT(*refused.closed, testing::HasSubstr("Connection refused"));
  EXPECT_TRUE(probe(late.address));

  GrpcPeers other(loop);
  EXPECT_TRUE(in_turn([&] {
    return other.listen(late.address,
                        [this](Service, auto stream) { accepted.emplace_back(std::move(stream)); });
  }));
  EXPECT_FALSE(probe(late.address));
  connect(late.address);
  EXPECT_TRUE(eventually([&] { return accepted.size() == 1; }));
  stop_loop();
}

TEST_F(PeerStreams, BytesThatAreNotGrpcCloseOnlyTheirConnection) {
  End& client = connect(port.address);
  End& server = await_accepted(0);
  RawClient stranger(port.address);
  stranger.send(noise(100));
  stranger.receive_until_closed();
  in_turn([&] { client.link->send(message_of("unharmed")); });
  EXPECT_TRUE(eventually([&] { return server.messages.size() == 1 && accepted.size() == 1; }));
}

TEST_F(PeerStreams, AFullPortClosesTheOldestOfTheQuietestAndStillAdmitsAPeer) {
  End& early = connect(port.address);
  End& early_server = await_accepted(0);
  std::deque<RawClient> silent;
  for (size_t i = 0; i < 2 * kMostConnections - 2; ++i) silent.emplace_back(port.address);
  End& late = connect(port.address);
  End& late_server = await_accepted(1);

  EXPECT_THAT(in_turn([&] { return closings; }), testing::ElementsAre(4, 4, 4, 4));
  for (size_t i = 0; i < 16; ++i) silent[i].receive_until_closed();
  in_turn([&] {
    early.link->send(message_of("kept"));
    late.link->send(message_of("admitted"));
  });
  EXPECT_TRUE(eventually(
      [&] { return early_server.messages.size() == 1 && late_server.messages.size() == 1; }));
}

TEST_F(PeerStreams, WhatIsHungUpTakesNoRoom) {
  for (size_t i = 0; i < 3 * kMostConnections; ++i) {
    RawClient passing(port.address);
    passing.send(noise(100));
    passing.receive_until_closed();
  }
  EXPECT_THAT(in_turn([&] { return closings; }), testing::IsEmpty());
}

TEST_F(PeerStreams, ATakenPortIsNamedAndNothingIsPrinted) {
  testing::internal::CaptureStderr();
  GrpcPeers other(loop);
  EXPECT_EQ(error_of(in_turn([&] { return other.listen(port.address, [](Service, auto) {}); })),
            "cannot listen on " + port.address.to_string() + ": Address already in use");
  stop_loop();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(PeerStreams, ShutDownThoughTheOtherEndHasStoppedReading) {
  // HTTP/2 frames that open the flow-control windows wide, so that it is the socket which fills.
  using std::string_literals::operator""s;
  const std::string settings = "\0\0\6\4\0\0\0\0\0"s + "\0\4\x7f\0\0\0"s;
  const std::string window_update = "\0\0\4\x08\0\0\0\0\0"s + "\x7f\0\0\0"s;
  const ReservedPort frozen;
  Descriptor unread;
  const auto listener = in_turn([&] {
    return TcpListener::open(loop, frozen.address, [&](Descriptor socket) {
      const std::string greeting = settings + window_update;
      EXPECT_EQ(::write(socket.get(), greeting.data(), greeting.size()), std::ssize(greeting));
      unread = std::move(socket);
    });
  });
  End& client = connect(frozen.address);
  in_turn([&] { client.link->send(message_of(noise(32 << 20))); });
  EXPECT_TRUE(eventually([&] { return unread.valid(); }));
  RawClient silent(port.address);
  linger();
  stop_loop();
  EXPECT_TRUE(!client.closed && client.link->unsent_bytes() > 0);
  peers.reset();
}

}  // namespace
}  // namespace highwater::os
