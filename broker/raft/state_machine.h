#pragma once

// What the Raft quorum replicates. No call comes from inside a call to the quorum.

#include <string>
#include <string_view>

#include "base/ids.h"

namespace highwater::raft {

class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Each committed entry, in order and with no gap. Entries that Raft wrote for itself are empty.
  virtual void apply(LogIndex index, std::string_view entry) = 0;

  virtual std::string snapshot() const = 0;  // Of all that was applied.
  virtual void restore(LogIndex index, std::string_view snapshot) = 0;

  // This voter leads, and has applied everything in its log. It may propose from now on.
  virtual void on_leading(Term term) = 0;
  virtual void on_resigned() = 0;  // Follows each `on_leading`, before another's entry is applied.
};

}  // namespace highwater::raft
