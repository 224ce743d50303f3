// Error messages from text and numbers.
#pragma once

#include <locale>
#include <sstream>
#include <string>

#include "mhmm/errors.hpp"

namespace mhmm::detail {

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw InputError(message(parts...));
}

}  // namespace mhmm::detail
