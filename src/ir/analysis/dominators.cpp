// The iteration of Cooper, Harvey and Kennedy: a block's immediate dominator is where the paths up
// the tree from its predecessors meet.
#include "ir/analysis/dominators.h"

namespace softwarp::ir {

Dominators::Dominators(const Kernel& kernel)
    : incoming_(incoming_edges(kernel)),
      parents_(kernel.blocks.size(), kNone),
      ranks_(kernel.blocks.size()),
      sizes_(kernel.blocks.size(), 1) {
  const auto meet = [&](uint32_t a, uint32_t b) {
    while (a != b) {
      uint32_t& later = a > b ? a : b;
      later = parents_[later];
    }
    return a;
  };
  const auto count = static_cast<uint32_t>(parents_.size());
  parents_[0] = 0;
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t block = 1; block < count; ++block) {
      uint32_t parent = kNone;
      // From the last, so that a chain of blocks which all lead here is climbed only once.
      for (auto edge = incoming_[block].rbegin(); edge != incoming_[block].rend(); ++edge)
        if (parents_[edge->from] != kNone)
          parent = parent == kNone ? edge->from : meet(parent, edge->from);
      changed = changed || parent != parents_[block];
      parents_[block] = parent;
    }
  }

  for (uint32_t block = count; block-- > 1;) sizes_[parents_[block]] += sizes_[block];
  std::vector<uint32_t> next_child(count, 1);
  for (uint32_t block = 1; block < count; ++block) {
    ranks_[block] = next_child[parents_[block]];
    next_child[parents_[block]] += sizes_[block];
    next_child[block] = ranks_[block] + 1;
  }
}

std::vector<uint32_t> Dominators::preorder() const {
  std::vector<uint32_t> order(ranks_.size());
  for (uint32_t block = 0; block < ranks_.size(); ++block) order[ranks_[block]] = block;
  return order;
}

std::vector<std::vector<uint32_t>> Dominators::frontiers() const {
  std::vector<std::vector<uint32_t>> all(parents_.size());
  for (uint32_t block = 1; block < parents_.size(); ++block)
    for (const Edge& edge : incoming_[block])
      for (uint32_t up = edge.from; up != parents_[block]; up = parents_[up]) {
        if (!all[up].empty() && all[up].back() == block) break;
        all[up].push_back(block);
      }
  return all;
}

}  // namespace softwarp::ir
