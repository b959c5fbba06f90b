#pragma once

#include <string>
#include <vector>

namespace highwater::sim {

struct Violation {
  std::string invariant;
  std::string what;
  std::vector<std::string> story;  // The events that led there.
};

}  // namespace highwater::sim
