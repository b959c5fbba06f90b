#pragma once

// Checking a batch means expanding it, and a few kilobytes can expand to gigabytes. Each request
// has an allowance that ordinary ones never use up. What goes beyond comes from a reserve that all
// share and that refills slowly, so that bombs take only a part of the broker's time.

#include <algorithm>

#include "base/clock.h"
#include "proto/kafka/validate.h"

namespace highwater {

class ExpansionReserve {
 public:
  static constexpr size_t kFreePerRequest = 4 << 20;
  static constexpr size_t kFreePerByteSent = 32;

  // `free` is what is left of the request's own allowance.
  kafka::Expansion lend(size_t free, Instant now) const {
    if (refilled_at_ > now + kGrace) return {.allowed = free};
    return {};
  }

  void settle(const kafka::Expansion& expansion, size_t& free, Instant now) {
    const size_t borrowed = expansion.used - std::min(expansion.used, free);
    free -= expansion.used - borrowed;
    if (borrowed == 0) return;
    refilled_at_ = std::max(refilled_at_, now) +
                   Duration(1s) * static_cast<int64_t>(borrowed) / kRefillPerSecond;
  }

 private:
  static constexpr int64_t kRefillPerSecond = 128 << 20;
  static constexpr Duration kGrace = 500ms;

  Instant refilled_at_;
};

}  // namespace highwater
