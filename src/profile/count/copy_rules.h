// How the hardware serves one cp.async of a warp. Its cost depends on both ends together.
#pragma once

#include <cstdint>

#include "profile/count/memory_rules.h"

namespace softwarp::profile {

// Lanes that are not `reading` write zeros.
struct AsyncCopy {
  const uint64_t* to;
  const uint64_t* from;
  uint32_t mask;
  uint32_t reading;
  uint32_t width;
  bool skips_l1;
};

struct CopyCost {
  Wavefronts wavefronts;
  // These only if it skips L1.
  uint32_t sectors = 0;
  uint32_t ideal_sectors = 0;
  uint32_t tags = 0;
};

CopyCost copy_cost(const AsyncCopy& copy);

}  // namespace softwarp::profile
