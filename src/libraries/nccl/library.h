// NCCL's numbers and structures. Its header is no part of the toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "libraries/common/entry.h"

namespace softwarp::libraries::nccl {

enum Result : int {
  kSuccess,
  kUnhandledCudaError,
  kSystemError,
  kInternalError,
  kInvalidArgument,
  kInvalidUsage,
  kRemoteError,
  kInProgress,
};

inline constexpr Library kLibrary{.not_initialized = kUnhandledCudaError,
                                  .invalid_value = kInvalidArgument,
                                  .out_of_memory = kUnhandledCudaError,
                                  .not_supported = kInvalidUsage,
                                  .execution_failed = kUnhandledCudaError,
                                  .internal_error = kInternalError};

inline constexpr int kMostRanks = 256;

struct UniqueId {
  char bytes[128];
};

// How ncclConfig_t begins.
struct Config {
  size_t size;
  unsigned magic, version;
  int blocking;
};

// Says why, keeps that for ncclGetLastError, and ends the call.
[[noreturn]] void refuse(const std::string& reason, Result result = kInvalidArgument);
void set_last_error(const std::string& reason);

}  // namespace softwarp::libraries::nccl
