// L2 and DRAM for a launch of which only some blocks were seen. Each of those is replayed alone.
// What blocks save by sharing is then judged in two ways: from the lines that a few of them have in
// common with blocks a little earlier, and from the size of all that the launch touches.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/count/cache_model.h"

namespace softwarp::profile {

struct TracedBlocks {
  std::vector<uint64_t> numbers;  // by Touch::slot
  std::vector<uint64_t> lags;     // the distances at which neighbours were traced, in order
  uint64_t all = 0;               // the blocks of the launch
  uint64_t resident = 0;          // how many of them run at once
  uint64_t read_bytes = 0;        // that the extents of its sites cover
  uint64_t written_bytes = 0;
};

// Completes `traffic`, which has L1's figures.
void extrapolate_l2(Sample& sample, const TracedBlocks& blocks, uint64_t l2_bytes,
                    const Demand& demand, CacheTraffic& traffic);

}  // namespace softwarp::profile
