// The blocks that do just what one block does, at other addresses.
//
// In the blocks of a box, each value of a thread is its value in the first block, plus a step for
// each block along each axis. Sums, and products with what has no steps, keep that so even if they
// wrap. Any other instruction keeps it only within limits: a test must come out alike, and an index
// must not wrap before it is widened. Such a guard cuts the box down to where it holds. A step is
// taken from the first block's neighbour: up to the first guard that fails there, it has gone the
// same way, and that guard leaves the box one block thick.
#pragma once

#include <array>
#include <cstdint>

#include "ir/ir.h"

namespace softwarp::check {

inline constexpr size_t kAxes = 3;
using Extents = std::array<uint32_t, kAxes>;

// An instruction with an operand that has steps. A Move allows none, and a Convert widens `type`.
struct Guard {
  ir::Op op;
  ir::Type type;
  ir::Comparison comparison = ir::Comparison::Eq;

  bool is_binary() const { return op != ir::Op::Move && op != ir::Op::Convert; }
};

// A lane's operand, as a number of the guard's type.
struct Affine {
  __int128 value = 0;
  std::array<__int128, kAxes> steps{};
};

// Shrinks `box`, the later axes first.
void keep_within_guard(Extents& box, const Guard& guard, const Affine& a, const Affine& b = {});

}  // namespace softwarp::check
