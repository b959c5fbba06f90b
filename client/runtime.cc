#include "client/runtime.h"

#include <random>

#include "base/check.h"

namespace highwater::client {

Runtime::Runtime() : random_(std::random_device()()), thread_([this] { loop_.run(); }) {}

void Runtime::stop() {
  if (!thread_.joinable()) return;
  CHECK(!in_callback());
  loop_.turn([this] { loop_.stop(); });
  thread_.join();
}

}  // namespace highwater::client
