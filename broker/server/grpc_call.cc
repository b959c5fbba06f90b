#include "broker/server/grpc_call.h"

#include <vector>

#include "base/check.h"
#include "base/os/busy_poll.h"

namespace highwater {
namespace {

constexpr size_t kMaxCompletionsPerTurn = 64;

gpr_timespec without_waiting() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

}  // namespace

grpc::ByteBuffer to_buffer(const Chain& message) {
  std::vector<grpc::Slice> slices;
  slices.reserve(message.pieces().size());
  for (const Bytes& piece : message.pieces()) {
    slices.emplace_back(
        const_cast<char*>(piece.data()), piece.size(),
        [](void* owner) { delete static_cast<Bytes*>(owner); }, new Bytes(piece));
  }
  return {slices.data(), slices.size()};
}

Chain to_chain(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  CHECK(buffer.Dump(&slices).ok());
  Chain message;
  for (grpc::Slice& slice : slices) {
    // A short slice holds its bytes inside itself, so they are looked up after the move.
    const auto owner = std::make_shared<grpc::Slice>(std::move(slice));
    message.append(Bytes(owner, {reinterpret_cast<const char*>(owner->begin()), owner->size()}));
  }
  return message;
}

Completions::Completions(os::Loop& loop, std::unique_ptr<grpc::CompletionQueue> queue)
    : loop_(loop), queue_(std::move(queue)), thread_([this] { run(); }) {}

Completions::~Completions() {
  queue_->Shutdown();
  thread_.join();
}

void Completions::start_and_collect(Task start) {
  void* tag = nullptr;
  bool ok = false;
  // If this operation is not done, another's completion may turn up instead, which is as good.
  if (queue_->DoThenAsyncNext(start, &tag, &ok, without_waiting()) ==
      grpc::CompletionQueue::GOT_EVENT) {
    loop_.defer(to_event(tag, ok));
  }
}

Task Completions::to_event(void* tag, bool ok) {
  return [done = std::unique_ptr<Done>(static_cast<Done*>(tag)), ok] { (*done)(ok); };
}

void Completions::run() {
  std::vector<Task> events;
  void* tag = nullptr;
  bool ok = false;
  const auto poll = [&] {
    return queue_->AsyncNext(&tag, &ok, without_waiting()) == grpc::CompletionQueue::GOT_EVENT;
  };
  bool shut_down = false;
  for (os::BusyPoll busy_poll;;) {
    busy_poll.wait(poll, [&] { shut_down = !queue_->Next(&tag, &ok); });
    if (shut_down) return;
    do {
      events.push_back(to_event(tag, ok));
    } while (events.size() < kMaxCompletionsPerTurn && poll());
    loop_.turn([&] {
      for (Task& event : events) event();
    });
    events.clear();
  }
}

}  // namespace highwater
