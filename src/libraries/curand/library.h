#pragma once

#include <curand.h>

#include "libraries/common/entry.h"

namespace softwarp::libraries::curand {

inline constexpr Library kLibrary{.not_initialized = CURAND_STATUS_INITIALIZATION_FAILED,
                                  .invalid_value = CURAND_STATUS_OUT_OF_RANGE,
                                  .out_of_memory = CURAND_STATUS_ALLOCATION_FAILED,
                                  .not_supported = CURAND_STATUS_TYPE_ERROR,
                                  .execution_failed = CURAND_STATUS_LAUNCH_FAILURE,
                                  .internal_error = CURAND_STATUS_INTERNAL_ERROR};

}  // namespace softwarp::libraries::curand
