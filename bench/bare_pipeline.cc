// A replicated write and nothing else: a leader reads frames from sockets, checks their CRC,
// appends them to a file, and acknowledges them once two followers have done the same over gRPC.
// There is no protocol, index, sync or handling of failures. Each process has one thread, and a
// leader takes whatever has arrived as one round. The parent process is the load.

#include <absl/synchronization/mutex.h>
#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>
#include <isa-l/crc.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <functional>
#include <span>
#include <utility>

#include "base/os/busy_poll.h"

namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

struct Shape {
  std::string directory;
  int leaders = 0;      // Each has two followers of its own.
  int connections = 0;  // Each writes to a log of its own.
  size_t frame_bytes = 0;
  size_t in_flight = 0;  // Frames, on each connection.
  int rate = 0;          // Frames a second in all. Zero: as fast as they are acknowledged.
  milliseconds warmup{};
  milliseconds duration{};
};

constexpr size_t kSegmentBytes = 16 << 20;
constexpr int kSegmentsKept = 3;
constexpr int kFollowers = 2;

constexpr auto kChannelArguments = std::to_array<std::pair<const char*, int>>({
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, (16 << 20) - 1},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
});

void require(bool condition, const char* otherwise) {
  if (condition) return;
  std::fprintf(stderr, "bare_pipeline: %s\n", otherwise);
  std::_Exit(1);
}

// A frame ends with its CRC, so the CRC of any number of whole frames is zero.
uint32_t crc_of(void* data, size_t size, uint32_t so_far = 0) {
  return crc32_iscsi(static_cast<unsigned char*>(data), static_cast<int>(size), so_far);
}

// It stays as short as the logs of `highwater bench`, and for the same reason.
class Log {
 public:
  explicit Log(const std::string& prefix) : prefix_(prefix + ".") {}

  void check_and_append(std::span<const iovec> pieces) {
    uint32_t crc = 0;
    size_t bytes = 0;
    for (const iovec& piece : pieces) {
      crc = crc_of(piece.iov_base, piece.iov_len, crc);
      bytes += piece.iov_len;
    }
    require(crc == 0, "a frame is damaged");
    if (file_ < 0 || size_ + bytes > kSegmentBytes) roll();
    const ssize_t written = ::writev(file_, pieces.data(), static_cast<int>(pieces.size()));
    require(std::cmp_equal(written, bytes), "cannot append");
    size_ += bytes;
  }

 private:
  void roll() {
    if (file_ >= 0) ::close(file_);
    ::unlink((prefix_ + std::to_string(++segment_ - kSegmentsKept)).c_str());
    file_ = ::open((prefix_ + std::to_string(segment_)).c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
    size_ = 0;
  }

  std::string prefix_;
  int segment_ = 0;
  int file_ = -1;
  size_t size_ = 0;
};

std::vector<Log> open_logs(const Shape& shape) {
  const std::string prefix = shape.directory + "/" + std::to_string(::getpid()) + "-";
  std::vector<Log> logs;
  logs.reserve(shape.connections);
  for (int index = 0; index < shape.connections; ++index) {
    logs.emplace_back(prefix + std::to_string(index));
  }
  return logs;
}

// Takes a message apart without copying it.
class Pieces {
 public:
  explicit Pieces(const grpc::ByteBuffer& message) {
    require(message.Dump(&slices_).ok(), "cannot read a message");
  }

  std::span<const iovec> take(size_t bytes) {
    for (taken_.clear(); bytes > 0;) {
      const grpc::Slice& slice = slices_.at(next_);
      const size_t length = std::min(bytes, slice.size() - offset_);
      taken_.push_back({const_cast<uint8_t*>(slice.begin()) + offset_, length});
      bytes -= length;
      offset_ = offset_ + length == slice.size() ? 0 : offset_ + length;
      if (offset_ == 0) ++next_;
    }
    return taken_;
  }

 private:
  std::vector<grpc::Slice> slices_;
  std::vector<iovec> taken_;
  size_t next_ = 0;
  size_t offset_ = 0;
};

void await(grpc::CompletionQueue& queue, int operations) {
  static highwater::os::BusyPoll busy_poll;
  for (; operations > 0; --operations) {
    void* tag = nullptr;
    bool ok = false;
    const auto poll = [&] {
      return queue.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
             grpc::CompletionQueue::GOT_EVENT;
    };
    busy_poll.wait(poll, [&] { queue.Next(&tag, &ok); });
    require(ok, "a stream has ended");
  }
}

// A message has the number of bytes for each log, and then those bytes.
[[noreturn]] void follow(const Shape& shape, int socket) {
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : kChannelArguments) builder.AddChannelArgument(name, value);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  require(server != nullptr, "a follower cannot start");
  grpc::AddInsecureChannelFromFd(server.get(), socket);

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream(&context);
  service.RequestCall(&context, &stream, queue.get(), queue.get(), &stream);
  await(*queue, 1);

  std::vector<Log> logs = open_logs(shape);
  std::vector<uint32_t> sizes(shape.connections);
  const grpc::Slice one_byte("+");
  const grpc::ByteBuffer reply(&one_byte, 1);
  for (int pending = 1;; pending = 2) {  // The read, and the reply before it.
    grpc::ByteBuffer message;
    stream.Read(&message, &stream);
    await(*queue, pending);
    Pieces pieces(message);
    auto* into = reinterpret_cast<char*>(sizes.data());
    for (const iovec& piece : pieces.take(std::span(sizes).size_bytes())) {
      into = std::copy_n(static_cast<char*>(piece.iov_base), piece.iov_len, into);
    }
    for (size_t index = 0; index < logs.size(); ++index) {
      if (sizes[index] > 0) logs[index].check_and_append(pieces.take(sizes[index]));
    }
    stream.Write(reply, &stream);
  }
}

class Followers {
 public:
  explicit Followers(const std::vector<int>& sockets) {
    grpc::ChannelArguments arguments;
    for (const auto& [name, value] : kChannelArguments) arguments.SetInt(name, value);
    for (auto socket = sockets.begin(); Link & link : links_) {
      grpc::GenericStub stub(grpc::CreateCustomInsecureChannelFromFd("peer", *socket++, arguments));
      link.stream = stub.PrepareCall(&link.context, "/pipeline/Append", &queue_);
      link.stream->StartCall(this);
    }
    await(queue_, kFollowers);
  }

  void replicate(const std::vector<grpc::Slice>& slices) {
    const grpc::ByteBuffer message(slices.data(), slices.size());
    for (Link& link : links_) {
      link.stream->Read(&link.reply, this);
      link.stream->Write(message, this);
    }
    await(queue_, 2 * kFollowers);
  }

 private:
  struct Link {
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
    grpc::ByteBuffer reply;
  };

  grpc::CompletionQueue queue_;
  std::array<Link, kFollowers> links_;
};

class Poller {
 public:
  void watch(int descriptor, uint32_t index) {
    epoll_event event{.events = EPOLLIN, .data = {.u32 = index}};
    require(::epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event) == 0, "cannot watch a socket");
    events_.emplace_back();
  }

  std::span<const epoll_event> wait() {
    const int count = ::epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()), -1);
    return std::span(events_).first(std::max(count, 0));
  }

 private:
  int epoll_ = ::epoll_create1(0);
  std::vector<epoll_event> events_;
};

// Each frame is acknowledged with one byte.
[[noreturn]] void lead(const Shape& shape, const std::vector<int>& sockets,
                       const std::vector<int>& to_followers) {
  Followers followers(to_followers);
  std::vector<Log> logs = open_logs(shape);
  std::vector buffers(sockets.size(), std::string(shape.in_flight * shape.frame_bytes, '\0'));
  std::vector<size_t> filled(sockets.size());
  std::vector<uint32_t> sizes(shape.connections);
  const std::string acknowledgements(shape.in_flight, '+');
  Poller poller;
  for (size_t index = 0; index < sockets.size(); ++index) poller.watch(sockets[index], index);

  for (std::vector<grpc::Slice> slices;; slices.clear()) {
    for (const epoll_event& event : poller.wait()) {
      const uint32_t index = event.data.u32;
      const std::span room = std::span(buffers[index]).subspan(filled[index]);
      const ssize_t received = ::recv(sockets[index], room.data(), room.size(), 0);
      require(received > 0, "the load has gone");
      filled[index] += received;
      sizes[index] = filled[index] - filled[index] % shape.frame_bytes;
    }
    slices.emplace_back(sizes.data(), std::span(sizes).size_bytes());
    for (size_t index = 0; index < sockets.size(); ++index) {
      if (sizes[index] == 0) continue;
      logs[index].check_and_append(std::array{iovec{buffers[index].data(), sizes[index]}});
      slices.emplace_back(buffers[index].data(), sizes[index], grpc::Slice::STATIC_SLICE);
    }
    if (slices.size() == 1) continue;
    followers.replicate(slices);
    for (size_t index = 0; index < sockets.size(); ++index) {
      const size_t size = std::exchange(sizes[index], 0);
      if (size == 0) continue;
      ::send(sockets[index], acknowledgements.data(), size / shape.frame_bytes, 0);
      filled[index] -= size;
      std::memmove(buffers[index].data(), buffers[index].data() + size, filled[index]);
    }
  }
}

// Returns the latency of each frame that was acknowledged within the measured time. At a fixed rate
// a frame is timed from when it was due.
std::vector<Clock::duration> generate(const Shape& shape, const std::vector<int>& sockets) {
  std::string frame(shape.frame_bytes, 'x');
  const uint32_t crc = crc_of(frame.data(), frame.size() - sizeof(uint32_t));
  std::memcpy(frame.data() + frame.size() - sizeof crc, &crc, sizeof crc);
  std::string frames;
  for (size_t count = 0; count < shape.in_flight; ++count) frames += frame;

  std::vector<std::deque<Clock::time_point>> unanswered(sockets.size());
  const auto send = [&](size_t index, size_t count, Clock::time_point due) {
    unanswered[index].insert(unanswered[index].end(), count, due);
    require(::send(sockets[index], frames.data(), count * frame.size(), 0) > 0, "cannot send");
  };
  Poller poller;
  const Clock::time_point start = Clock::now();
  for (size_t index = 0; index < sockets.size(); ++index) {
    poller.watch(sockets[index], index);
    if (shape.rate == 0) send(index, shape.in_flight, start);
  }
  const std::chrono::nanoseconds interval(shape.rate > 0 ? 999'999'999 / shape.rate : 0);
  const itimerspec ticks{{0, interval.count()}, {0, interval.count()}};
  const int timer = ::timerfd_create(CLOCK_MONOTONIC, 0);
  poller.watch(timer, sockets.size());
  Clock::time_point due = Clock::now();
  ::timerfd_settime(timer, 0, &ticks, nullptr);

  std::vector<Clock::duration> latencies;
  const Clock::time_point from = start + shape.warmup;
  const Clock::time_point to = from + shape.duration;
  for (size_t turn = 0; Clock::now() < to;) {
    for (const epoll_event& event : poller.wait()) {
      const uint32_t index = event.data.u32;
      if (index == sockets.size()) {
        uint64_t elapsed = 0;
        require(::read(timer, &elapsed, sizeof elapsed) > 0, "cannot read the timer");
        for (; elapsed > 0; --elapsed) send(turn++ % sockets.size(), 1, due += interval);
        continue;
      }
      std::array<char, 64> answers;
      const ssize_t count = ::recv(sockets[index], answers.data(), answers.size(), 0);
      require(count > 0, "a leader has gone");
      const Clock::time_point now = Clock::now();
      for (ssize_t answer = 0; answer < count; ++answer) {
        if (now >= from && now < to) latencies.push_back(now - unanswered[index].front());
        unanswered[index].pop_front();
      }
      if (shape.rate == 0) send(index, count, now);
    }
  }
  return latencies;
}

// Both ends, with the options of the broker's sockets.
std::pair<int, int> connect_over_loopback() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  const int near = ::socket(AF_INET, SOCK_STREAM, 0);
  for (const int end : {near, listener}) {
    const int on = 1;
    ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::setsockopt(end, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
  }
  require(::bind(listener, generic, size) == 0 && ::listen(listener, 1) == 0 &&
              ::getsockname(listener, generic, &size) == 0 && ::connect(near, generic, size) == 0,
          "cannot connect over loopback");
  const int far = ::accept(listener, nullptr, nullptr);
  ::close(listener);
  return {near, far};
}

pid_t spawn(const std::function<void()>& work) {
  const pid_t child = ::fork();
  require(child >= 0, "cannot fork");
  if (child > 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  work();
  std::_Exit(1);
}

void measure(const Shape& shape) {
  std::vector<int> load_sockets;
  std::vector<pid_t> children;
  for (int leader = 0; leader < shape.leaders; ++leader) {
    std::vector<int> to_followers;
    for (int follower = 0; follower < kFollowers; ++follower) {
      const std::pair<int, int> ends = connect_over_loopback();
      for (const int end : {ends.first, ends.second}) ::fcntl(end, F_SETFL, O_NONBLOCK);
      to_followers.push_back(ends.first);
      children.push_back(spawn([&] { follow(shape, ends.second); }));
      ::close(ends.second);  // So that the leader sees it fail.
    }
    std::vector<int> sockets;
    for (int index = leader; index < shape.connections; index += shape.leaders) {
      const auto [near, far] = connect_over_loopback();
      load_sockets.push_back(near);
      sockets.push_back(far);
    }
    children.push_back(spawn([&] { lead(shape, sockets, to_followers); }));
    for (const int socket : sockets) ::close(socket);  // So that the load sees a leader fail.
  }

  std::vector<Clock::duration> latencies = generate(shape, load_sockets);
  // None may see another go, or it would complain.
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const pid_t child : children) ::kill(child, signal);
    for (const pid_t child : children) ::waitpid(child, nullptr, WUNTRACED);
  }
  require(!latencies.empty(), "nothing was acknowledged");
  std::ranges::sort(latencies);
  const auto percentile = [&](size_t percent) {
    return std::chrono::duration<double, std::milli>(latencies[latencies.size() * percent / 100])
        .count();
  };
  const double rate =
      static_cast<double>(latencies.size()) / std::chrono::duration<double>(shape.duration).count();
  std::printf(R"({"records_per_second": %f, "mb_per_second": %f, "p50_ms": %f, "p99_ms": %f})"
              "\n",
              rate, rate * static_cast<double>(shape.frame_bytes) / 1e6, percentile(50),
              percentile(99));
}

}  // namespace

int main(int count, char** words) {
  require(
      count == 9,
      "usage: bare_pipeline DIR LEADERS CONNECTIONS BYTES IN_FLIGHT RATE WARMUP_MS DURATION_MS");
  // As in the broker. Otherwise each large message is mapped and unmapped, and Debian's Abseil
  // updates a graph at each of gRPC's locks.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  measure({words[1], std::stoi(words[2]), std::stoi(words[3]), std::stoul(words[4]),
           std::stoul(words[5]), std::stoi(words[6]), milliseconds(std::stoi(words[7])),
           milliseconds(std::stoi(words[8]))});
}
