// How the lanes of a value are laid out where they need not be a vector.
#pragma once

#include <array>

#include "ir/ir.h"

namespace softwarp::ir {

// With no more blocks along x than this, a thread's index in the grid cannot overflow.
inline constexpr uint32_t kShortGrid = 1 << 20;

inline constexpr uint32_t kMaxGroups = 4;
using Pattern = std::array<int64_t, kWarpSize>;

// With `groups` of 0, a vector. Otherwise the warp is that many equal runs of lanes, each with one
// scalar base, and lane i holds its base + pattern[i]. With a `jump`, a lane mask follows the
// bases: those lanes hold that much more, because a 32-bit value wrapped before it was widened. In
// memory, each base and the mask take 8 bytes.
struct Form {
  uint32_t groups = 0;
  uint32_t zero_bits = 0;  // so many low bits of every base are zero
  int64_t jump = 0;
  Pattern pattern{};

  bool operator==(const Form&) const = default;
};

}  // namespace softwarp::ir
