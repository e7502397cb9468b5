// What a cufftHandle names.
#pragma once

#include <cufftXt.h>

#include <vector>

#include "libraries/cufft/transform.h"

namespace softwarp::libraries::cufft {

inline constexpr Library kLibrary{.not_initialized = CUFFT_INTERNAL_ERROR,
                                  .invalid_value = CUFFT_INVALID_VALUE,
                                  .out_of_memory = CUFFT_ALLOC_FAILED,
                                  .not_supported = CUFFT_NOT_IMPLEMENTED,
                                  .execution_failed = CUFFT_EXEC_FAILED,
                                  .internal_error = CUFFT_INTERNAL_ERROR};

struct Plan {
  std::shared_ptr<const Transform> transform;  // null until the plan is made
  cudaStream_t stream = nullptr;
  std::vector<int> gpus;  // of a plan for several
  bool owns_work_area = true;
  void* work_area = nullptr;
  long long is_patient = 0;  // only tunes how a GPU's plan is compiled
};

// These fail with "invalid plan".
std::shared_ptr<Plan> plan(cufftHandle handle);
std::shared_ptr<Plan> made_plan(cufftHandle handle);

// We need no work area, but a program that withholds one where a GPU does must fail here too.
size_t work_size(const Problem& problem);

// True for forward. Fails if the plan cannot go that way.
bool checked_direction(const Problem& problem, int direction);

// Fails unless so many GPUs can share the problem.
void check_division(const Problem& problem, int gpus);

}  // namespace softwarp::libraries::cufft
