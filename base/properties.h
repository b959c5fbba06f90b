#pragma once

// Settings as text: Java's .properties syntax, and KEY=VALUE arguments. Keys are read in any letter
// case and come out in lower case.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace highwater {

using Properties = std::map<std::string, std::string>;
using Origins = std::map<std::string, std::string>;  // Where each key was written: "FILE:LINE".

struct PropertiesFile {
  Properties values;
  Origins origins;
};

// The text is UTF-8. Of two lines with one key, the later counts.
Result<PropertiesFile> parse_properties(std::string_view text, std::string_view file_name);

// Text that parses back to the same values.
std::string format_properties(const Properties& properties);

Result<Properties> parse_assignments(const std::vector<std::string>& assignments);

}  // namespace highwater
