#pragma once

// What each safeguard does, for the findings of a run that lacks it.

#include <string>

#include "base/world/safeguards.h"

namespace highwater::lab {

std::string missing_safeguards_text(const Safeguards& safeguards);  // Empty if all are on.

}  // namespace highwater::lab
