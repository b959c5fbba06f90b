#pragma once

// What is common to both ends of a gRPC stream, and the queue on which their operations complete.

#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <optional>
#include <thread>

#include "base/bytes.h"
#include "base/os/loop.h"

namespace highwater {

// Neither of these copies the bytes.
grpc::ByteBuffer to_buffer(const Chain& message);
Chain to_chain(const grpc::ByteBuffer& buffer);

// Each operation's callback holds on to its call, which gRPC uses until the operation completes.
class GrpcCall {
 public:
  virtual ~GrpcCall() = default;

  virtual void begin(void* tag) = 0;  // Sends the headers, which must complete before a write.
  virtual void read(void* tag) = 0;   // Into `incoming`.
  virtual void write(const grpc::ByteBuffer& message, grpc::WriteOptions options, void* tag) = 0;
  virtual void cancel() = 0;

  grpc::ByteBuffer incoming;

  // Shared with MessageLimit.
  size_t max_message_bytes = 0;
  std::optional<uint64_t> delivered_bytes;  // Since its last check, if any message was.
  bool cut_for_size = false;
};

// Runs the callbacks of completed operations as events, on a thread of its own. Once the loop has
// stopped it destroys them without the lock, so they must own nothing of logic's.
class Completions {
 public:
  using Done = Callback<bool>;

  Completions(os::Loop& loop, std::unique_ptr<grpc::CompletionQueue> queue);
  ~Completions();  // Waits for every operation that was started.

  grpc::CompletionQueue& queue() { return *queue_; }

  // To be given to exactly one operation.
  static void* tag(Done done) { return new Done(std::move(done)); }

  // For an operation that usually completes inside its call, as a write does. It is then finished
  // in this turn, and the queue's thread is not woken for it.
  void start_and_collect(Task start);

 private:
  static Task to_event(void* tag, bool ok);
  void run();

  os::Loop& loop_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::thread thread_;
};

}  // namespace highwater
