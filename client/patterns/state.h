#pragma once

// An application's own keys and values, which a pattern stores in the same write as its own.

#include <map>
#include <optional>
#include <string>

namespace highwater::client {

using StateChanges = std::map<std::string, std::optional<std::string>>;  // None erases the key.

}  // namespace highwater::client
