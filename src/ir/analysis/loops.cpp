#include "ir/analysis/loops.h"

namespace softwarp::ir {

Loops::Loops(const Kernel& kernel) : innermost_(kernel.blocks.size()) {
  const auto count = static_cast<uint32_t>(kernel.blocks.size());
  for (uint32_t block = 0; block < count; ++block)
    for (const uint32_t target : successors(kernel.blocks[block]))
      if (target <= block) loops_.push_back({.head = target, .latch = block});
  std::ranges::sort(loops_, {}, &Loop::head);

  const auto parent_of = [&](const Loop* loop) {
    return loop->parent ? &loops_[loop->parent - loops_.data()] : nullptr;
  };
  Loop* open = nullptr;
  auto next = loops_.begin();
  for (uint32_t block = 0; block < count; ++block) {
    if (next != loops_.end() && next->head == block) {
      next->parent = open;
      next->depth = open ? open->depth + 1 : 1;
      open = &*next++;
    }
    innermost_[block] = open;
    if (open && open->latch == block) open = parent_of(open);
  }

  for (uint32_t block = 0; block < count; ++block)
    for (const uint32_t target : successors(kernel.blocks[block])) {
      for (Loop* left = innermost_[block]; left && !left->contains(target); left = parent_of(left))
        left->exits.push_back(target);
      for (Loop* met = innermost_[target]; met && !met->contains(block); met = parent_of(met))
        met->is_reducible = met->is_reducible && met->head == target;
    }
  for (Loop& loop : loops_) {
    std::ranges::sort(loop.exits);
    loop.exits.erase(std::unique(loop.exits.begin(), loop.exits.end()), loop.exits.end());
  }
}

const Loop* Loops::outermost_without(uint32_t inside, uint32_t outside) const {
  const Loop* found = nullptr;
  for (const Loop* loop = innermost_[inside]; loop && !loop->contains(outside); loop = loop->parent)
    found = loop;
  return found;
}

}  // namespace softwarp::ir
