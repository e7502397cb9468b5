// Control flow and liveness.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ir/ir.h"

namespace softwarp::ir {

// Works on const and on mutable instructions.
template <class AnyInstruction>
auto targets_of(AnyInstruction& instruction) {
  const size_t count = instruction.op == Op::Branch ? 2 : instruction.op == Op::Jump ? 1 : 0;
  return std::span(instruction.targets.data(), count);
}

inline std::span<const uint32_t> successors(const Block& block) {
  return targets_of(block.code.back());
}

// Numbers of blocks or registers, ascending.
using SortedSet = std::vector<uint32_t>;

inline bool contains(const SortedSet& set, uint32_t element) {
  return std::ranges::binary_search(set, element);
}

// Adds `more` to `set`, and says whether that changed it.
bool unite(SortedSet& set, const SortedSet& more);

std::vector<SortedSet> predecessors(const Kernel& kernel);

// For each block, the registers that a lane entering it may read before it writes them.
std::vector<SortedSet> live_in(const Kernel& kernel);

// The same, before instruction `index` of a block.
SortedSet live_before(const Kernel& kernel, const std::vector<SortedSet>& live, uint32_t block,
                      size_t index);

// For each register, how many instructions write it and how many operands read it.
struct Usage {
  std::vector<uint32_t> writes, reads;
};
Usage count_usage(const Kernel& kernel);

// Keeps these blocks, in this order.
void reorder_blocks(Kernel& kernel, const std::vector<uint32_t>& order);

// The number of each block's first instruction, counting through the kernel, and then the total.
std::vector<uint32_t> block_starts(const Kernel& kernel);

}  // namespace softwarp::ir
