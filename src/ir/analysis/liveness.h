// For how long each value of a kernel in SSA form is needed.
//
// A value's live range is one stretch of the execution order: from its definition to its last use,
// or to the end of a loop that uses it and does not define it. That holds all the places at which
// a lane can still need the value, and takes linear time however many values are live at once.
#pragma once

#include <span>
#include <vector>

#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"

namespace softwarp::ir {

// An instruction reads at one position and writes at the next. Parameters are written where their
// block's first instruction reads.
constexpr uint32_t reading_at(uint32_t pc) { return 2 * pc; }
constexpr uint32_t writing_at(uint32_t pc) { return 2 * pc + 1; }

// Positions, both included.
struct LiveRange {
  uint32_t first = kNone, last = 0;

  bool is_empty() const { return first == kNone; }
  bool contains(uint32_t position) const { return first <= position && position <= last; }
  void cover(LiveRange other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

class Liveness {
 public:
  Liveness(const Kernel& kernel, const Loops& loops);

  const std::vector<LiveRange>& ranges() const { return ranges_; }
  uint32_t pc_of(uint32_t block, uint32_t index = 0) const { return starts_[block] + index; }
  // The registers that lanes which are about to run an instruction may still read, ascending by
  // where they were defined. Takes time in proportion to the ranges that contain the place.
  std::vector<uint32_t> live_before(uint32_t block, uint32_t index,
                                    const Dominators& dominators) const;

 private:
  std::vector<uint32_t> starts_;
  std::vector<LiveRange> ranges_;
  std::vector<uint32_t> defining_blocks_;
  std::vector<uint32_t> by_definition_;
  // A binary tree over `by_definition_`: how far the ranges below each node reach.
  std::vector<uint32_t> reach_;
};

// Gives each range that is not empty the offset of `sizes[i]` bytes. Ranges of one size share a
// place if no instruction touches both. The places start at `end`, the largest first, and it grows.
std::vector<uint32_t> share_places(std::span<const LiveRange> ranges,
                                   std::span<const uint32_t> sizes, uint32_t& end);

}  // namespace softwarp::ir
