#include <sys/socket.h>

#include <array>

#include "base/check.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{};
    CHECK(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
  }

  void make_readable() const { CHECK(::write(theirs.get(), "x", 1) == 1); }

  Descriptor ours;
  Descriptor theirs;
};

struct WatchedSockets : LoopTest {
  std::unique_ptr<Socket> watch(SocketPair& pair) {
    return Socket::watch(loop, std::move(pair.ours)).value();
  }

  std::array<SocketPair, 2> pairs;
  std::array<std::unique_ptr<Socket>, 2> sockets;
  int calls = 0;
};

TEST_F(WatchedSockets, BytesThatCameWhileNobodyWaitedWakeTheNextTask) {
  in_turn([&] {
    sockets[0] = watch(pairs[0]);
    sockets[0]->when_readable([this] { ++calls; });
  });
  pairs[0].make_readable();
  ASSERT_TRUE(eventually([&] { return calls == 1; }));
  linger();
  in_turn([&] {
    EXPECT_EQ(calls, 1);
    sockets[0]->when_readable([this] { ++calls; });
  });
  EXPECT_TRUE(eventually([&] { return calls == 2; }));
}

TEST_F(WatchedSockets, OneThatIsDestroyedInATurnGetsNoneOfItsEvents) {
  for (const SocketPair& pair : pairs) pair.make_readable();
  in_turn([&] {
    for (const size_t i : {0, 1}) {
      sockets.at(i) = watch(pairs.at(i));
      sockets.at(i)->when_readable([this] {
        ++calls;
        sockets = {};
      });
    }
  });
  ASSERT_TRUE(eventually([&] { return calls > 0; }));
  linger();
  EXPECT_EQ(in_turn([&] { return calls; }), 1);
}

TEST(Poller, ReportsAHangUpOnlyOnceUnlessSomebodyIsInterested) {
  Poller poller;
  SocketPair pair;
  ASSERT_TRUE(poller.add(pair.ours.get()));
  pair.theirs = {};
  EXPECT_EQ(poller.wait(0ms).size(), 1);
  EXPECT_EQ(poller.wait(0ms).size(), 0);
  poller.set_interest(pair.ours.get(), EPOLLIN);
  EXPECT_EQ(poller.wait(0ms).size(), 1);
  EXPECT_EQ(poller.wait(0ms).size(), 1);
}

}  // namespace
}  // namespace highwater::os
