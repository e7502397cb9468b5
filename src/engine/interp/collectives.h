// What the lanes at a warp collective give each other.
#pragma once

#include <cstdint>

#include "engine/interp/decoded.h"

namespace softwarp::engine::interp {

// All the paths that meet add their offers, and then each takes its delivery.
class Offers {
 public:
  void add(const Code& code, const Frame& frame);
  void deliver(const Code& code, const Frame& frame) const;

 private:
  uint32_t reduce(const ir::Instruction& in, uint32_t members) const;
  uint32_t match(uint64_t value) const;

  uint64_t values_[ir::kWarpSize];
  uint32_t votes_ = 0;
  uint32_t present_ = 0;
};

}  // namespace softwarp::engine::interp
