// How many blocks of a kernel fit on one SM.
#pragma once

#include <cstddef>

#include "arch/architecture.h"

namespace softwarp::arch {

struct BlockResources {
  int threads = 0;
  int registers = 0;  // of one thread
  std::size_t static_shared = 0;
  std::size_t dynamic_shared = 0;
  bool shared_opt_in = false;  // the kernel may use more than 48 KiB
  int carveout_percent = -1;   // the preferred share of shared memory; -1 for no preference
  int barriers = 1;
};

struct Occupancy {
  int blocks = 0;  // resident on one SM: the least of the limits below; 0 if it cannot launch
  int warps = 0;

  // The blocks that each resource has room for; INT_MAX where it sets no limit.
  int limit_warps = 0;
  int limit_registers = 0;
  int limit_shared = 0;
  int limit_blocks = 0;
  int limit_barriers = 0;

  // After rounding to the hardware's units.
  int registers_per_block = 0;
  std::size_t shared_per_block = 0;
  std::size_t shared_per_sm = 0;  // the carve-out in effect
};

// The toolkit's cuda_occupancy.h gives the same answers. `block.threads` must be positive.
Occupancy occupancy(const Architecture& architecture, const BlockResources& block);

// The largest block that has enough registers, as cudaFuncAttributes::maxThreadsPerBlock.
int max_threads_per_block(const Architecture& architecture, int registers);

}  // namespace softwarp::arch
