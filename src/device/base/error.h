// How the device refuses a request. The API layer turns the exception into a result.
#pragma once

#include <cuda.h>

#include <string_view>

namespace softwarp::device {

// The driver and the runtime give the same numbers to the errors that both have.
struct Error {
  int code;
};

[[noreturn]] void fail(int code);

inline void require(bool condition, int code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) fail(code);
}

// Says once that `what` is not implemented, and fails with "not supported".
[[noreturn]] void unsupported(std::string_view what);

}  // namespace softwarp::device
