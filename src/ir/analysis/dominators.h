// Which blocks lie on every path to which.
#pragma once

#include <vector>

#include "ir/flow.h"

namespace softwarp::ir {

// Of a kernel whose blocks are in execution order, in which a block follows its dominators.
class Dominators {
 public:
  explicit Dominators(const Kernel& kernel);

  // The first block is its own.
  uint32_t immediate(uint32_t block) const { return parents_[block]; }
  // Every block dominates itself.
  bool dominates(uint32_t above, uint32_t below) const {
    return ranks_[below] - ranks_[above] < sizes_[above];
  }
  // Each block comes right before those that it dominates.
  std::vector<uint32_t> preorder() const;
  // For each block, those where its dominance ends.
  std::vector<std::vector<uint32_t>> frontiers() const;

 private:
  std::vector<std::vector<Edge>> incoming_;
  std::vector<uint32_t> parents_;
  std::vector<uint32_t> ranks_, sizes_;  // place in the preorder, and size of the subtree
};

}  // namespace softwarp::ir
