#include <deque>

#include "broker/server/grpc_peers.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

using testing::HasSubstr;

struct LimitedPeers : LoopTest {
  using End = LinkEnd<Chain, Chain>;

  static constexpr size_t kLimit = 4 << 20;

  // Returns the end that dialled, and the end that accepted.
  std::pair<End*, End*> connect() {
    const size_t count = in_turn([&] {
      dialed.emplace_back(peers.connect(port.address, Service::replication));
      return dialed.size();
    });
    EXPECT_TRUE(eventually([&] { return accepted.size() == count; }));
    return {&dialed.back(), &accepted.back()};
  }

  void SetUp() override {
    LoopTest::SetUp();
    ASSERT_TRUE(in_turn([&] {
      return peers.listen(
          port.address, [this](Service, auto stream) { accepted.emplace_back(std::move(stream)); });
    }));
  }

  const Bytes most{std::string(kLimit, 'x')};
  ReservedPort port;
  GrpcPeers peers{loop, {}, kLimit};
  std::deque<End> accepted;
  std::deque<End> dialed;
};

TEST_F(LimitedPeers, CarryManyMessagesAtTheLimit) {
  const auto ends = connect();
  size_t received = 0;
  in_turn([&] {
    ends.second->after_message = [&](End& end) {
      ++received;
      end.messages.clear();
      if (received < 50) ends.first->link->send(Chain(most));
    };
    ends.first->link->send(Chain(most));
  });
  EXPECT_TRUE(eventually([&] { return received == 50 || ends.second->closed; }));
  EXPECT_EQ(in_turn([&] { return ends.second->closed; }), std::nullopt);
}

TEST_F(LimitedPeers, RefuseOneByteMore) {
  const auto ends = connect();
  Chain message(most);
  message.append(Bytes(std::string("x")));
  in_turn([&] { ends.first->link->send(message); });
  ASSERT_TRUE(eventually([&] { return ends.second->closed || !ends.second->messages.empty(); }));
  EXPECT_THAT(ends.second->closed.value_or("delivered"), HasSubstr("the limit is 4194304"));
}

TEST_F(LimitedPeers, CutAHugeMessageBeforeItHasArrivedAtEitherEnd) {
  Chain huge;
  for (int i = 0; i < 150; ++i) huge.append(most);
  for (const bool from_dialer : {true, false}) {
    const auto ends = connect();
    End* sender = from_dialer ? ends.first : ends.second;
    End* receiver = from_dialer ? ends.second : ends.first;
    in_turn([&] { sender->link->send(huge); });
    ASSERT_TRUE(eventually([&] { return receiver->closed || !receiver->messages.empty(); }));
    ASSERT_THAT(receiver->closed.value_or("delivered"), HasSubstr("an unfinished message"));
    EXPECT_TRUE(eventually([&] { return sender->closed.has_value(); }));
  }
}

}  // namespace
}  // namespace highwater::os
