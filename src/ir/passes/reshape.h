// Kernels that do the same as an optimised one, in a grid that suits a CPU better.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace softwarp::ir {

// Whether a thread cannot tell which others are in its warp; or in its block either.
bool ignores_warps(const Kernel& kernel);
bool has_lone_threads(const Kernel& kernel);
void replace_special(Kernel& kernel, Special special, Value value);
// Makes the builder's block, which is the last, the kernel's first.
void exit_unless(Builder& b, Value condition);

// For wider blocks, in place of blocks of this width.
std::optional<Kernel> pad_rows(Kernel kernel, uint32_t width);

// For blocks of any width and a depth of 1, in place of blocks of this width and depth. The last
// parameter is new: the stated gridDim.x.
std::optional<Kernel> join_rows(Kernel kernel, uint32_t width, uint32_t depth);

// The head of a loop that strides by the grid, and that split_rounds() can take.
std::optional<uint32_t> find_grid_loop(const Kernel& kernel);
// For a grid of one row. Block (x, y) does round y of that loop for block x, so the rounds must run
// in their order.
Kernel split_rounds(const Kernel& kernel, uint32_t head);

}  // namespace softwarp::ir
