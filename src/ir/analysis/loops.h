// The loops of a kernel, and how they nest.
#pragma once

#include <span>
#include <vector>

#include "ir/flow.h"

namespace softwarp::ir {

// In execution order a loop's blocks stand together, and only the last jumps back to the first.
struct Loop {
  uint32_t head = 0, latch = 0;
  const Loop* parent = nullptr;
  uint32_t depth = 1;
  bool is_reducible = true;     // lanes enter only at the head
  std::vector<uint32_t> exits;  // the blocks outside that it leads to, ascending

  bool contains(uint32_t block) const { return head <= block && block <= latch; }
};

// Of a kernel whose blocks are in execution order.
class Loops {
 public:
  explicit Loops(const Kernel& kernel);
  Loops(Loops&&) = default;
  Loops& operator=(Loops&&) = default;
  Loops(const Loops&) = delete;
  Loops& operator=(const Loops&) = delete;
  ~Loops() = default;

  // By their heads, so a loop comes before those in it.
  std::span<const Loop> all() const { return loops_; }
  // Null outside all loops.
  const Loop* innermost(uint32_t block) const { return innermost_[block]; }
  uint32_t depth(uint32_t block) const { return innermost_[block] ? innermost_[block]->depth : 0; }
  bool is_head(uint32_t block) const {
    return innermost_[block] && innermost_[block]->head == block;
  }
  // The outermost loop that contains `inside` and not `outside`, or null.
  const Loop* outermost_without(uint32_t inside, uint32_t outside) const;

 private:
  std::vector<Loop> loops_;
  std::vector<Loop*> innermost_;
};

}  // namespace softwarp::ir
