#include "broker/server/log_sink.h"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <sstream>

#include "base/check.h"
#include "tests/unit/os/harness.h"

namespace highwater::os {
namespace {

struct UnreadLog : testing::Test {
  UnreadLog() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
    ::fcntl(writer.get(), F_SETPIPE_SZ, 4096);
  }

  std::string read_until(std::string_view end) const {
    std::string text;
    for (char byte = 0; !text.ends_with(end) && ::read(reader.get(), &byte, 1) == 1;) text += byte;
    return text;
  }

  Descriptor reader;
  Descriptor writer;
};

TEST_F(UnreadLog, CountsWhatItDropsAndKeepsTheLastLine) {
  constexpr int kLines = 20'000;
  LogSink sink(writer.get(), 10'000);
  for (int i = 0; i < kLines; ++i) sink.write(fmt::format("line {}\n", i));
  sink.stop_dropping();
  sink.write("halted\n");
  sink.drain();  // It gives up.

  std::istringstream lines(read_until("halted\n"));
  int next = 0;
  int dropped = 0;
  for (std::string line; std::getline(lines, line) && line != "halted";) {
    constexpr std::string_view kGap = "warning: dropped ";
    if (line.starts_with(kGap)) {
      const int count = std::stoi(line.substr(kGap.size()));
      dropped += count;
      next += count;
    } else {
      ASSERT_EQ(line, fmt::format("line {}", next++));
    }
  }
  EXPECT_EQ(next, kLines);
  EXPECT_GT(dropped, 0);
}

TEST_F(UnreadLog, TellsOfDroppedLinesEvenIfNoneFollows) {
  LogSink sink(writer.get(), 100);
  const std::string long_line = std::string(100'000, 'x') + '\n';
  for (int i = 0; i < 3; ++i) sink.write(long_line);
  EXPECT_THAT(read_until("enough\n"), testing::StartsWith(long_line + "warning: dropped 2 lines"));
}

TEST(AbortingProcess, GetsItsLastLinesOut) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fail_a_check = [] {
    LogSink::take_over_stderr();
    for (int i = 0; i < 1000; ++i) fmt::print(stderr, "line {}\n", i);
    CHECK(false);
  };
  EXPECT_EXIT(fail_a_check(), testing::KilledBySignal(SIGABRT), "line 999\nhighwater: bug at");
}

}  // namespace
}  // namespace highwater::os
