#include "base/ids.h"

#include <string_view>

namespace highwater {

std::string Uuid::to_string() const {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text;
  for (Uuid rest = *this; text.size() < 22;) {
    text += kDigits[rest.high >> 58];
    rest = {rest.high << 6 | rest.low >> 58, rest.low << 6};
  }
  return text;
}

}  // namespace highwater
