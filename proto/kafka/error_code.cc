#include "proto/kafka/error_code.h"

#include <cctype>

namespace highwater {

std::string name_of(ErrorCode code) {
  std::string name = fmt::format("error_{}", static_cast<int>(code));
#define HIGHWATER_NAME(known, number) \
  if (code == ErrorCode::known) name = #known;
  HIGHWATER_ERROR_CODES(HIGHWATER_NAME)
#undef HIGHWATER_NAME
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

}  // namespace highwater
