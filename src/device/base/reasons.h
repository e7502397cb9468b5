// Refusals that say why, for an observer. The program sees only the error.
#pragma once

#include <fmt/core.h>

#include "device/base/error.h"
#include "support/last_said.h"

namespace softwarp::device {

template <class... Arguments>
[[noreturn]] void fail_because(int code, fmt::format_string<Arguments...> reason,
                               Arguments&&... arguments) {
  last_said() = fmt::format(reason, std::forward<Arguments>(arguments)...);
  fail(code);
}

template <class... Arguments>
void require_because(bool condition, int code, fmt::format_string<Arguments...> reason,
                     Arguments&&... arguments) {
  if (!condition) fail_because(code, reason, std::forward<Arguments>(arguments)...);
}

// "it asks for 2048 threads in a block, 1024 more than the limit of 1024", and then `more`.
inline void require_at_most(uint64_t asked, uint64_t limit, std::string_view what,
                            std::string_view more = {}, int code = CUDA_ERROR_INVALID_VALUE) {
  require_because(asked <= limit, code, "it asks for {} {}, {} more than the limit of {}{}", asked,
                  what, asked - limit, limit, more);
}

}  // namespace softwarp::device
