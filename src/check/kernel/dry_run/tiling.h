// The accesses of whole boxes of blocks to one object in global memory, given those of each box's
// first block. It doubts whatever could be a mistake in the others, or between two blocks.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "check/kernel/dry_run/box.h"
#include "check/kernel/dry_run/byte_ranges.h"
#include "check/kernel/screen/imprint.h"

namespace softwarp::check {

using Steps = std::array<int64_t, kAxes>;  // of an address

class Tiling {
 public:
  // A line that reaches the object: the kind of its accesses, and one of its sites.
  using User = std::pair<ir::AccessKind, uint32_t>;
  // What one block touches with addresses that have the same steps.
  struct Tile {
    std::map<User, std::vector<Interval>> ranges;
    bool has_updates = false;  // some Write reads too
  };

  Tiling(const Object& object, const KernelFacts& facts) : object_(object), facts_(facts) {}

  // The screen has passed the first block. `budget` is for the number of ranges.
  void add(Tile tile, const Steps& steps, const Extents& box, uint64_t& budget);
  Imprint finish() const;

 private:
  void join_neighbours(std::map<User, ByteRanges>& users, ir::AccessKind kind) const;
  ByteRanges spread(ByteRanges ranges, const Steps& steps, const Extents& box,
                    uint64_t& budget) const;
  void demand_written(const ByteRanges& ranges) const;

  const Object& object_;
  const KernelFacts& facts_;
  std::map<User, ByteRanges> users_;
  unsigned __int128 bytes_written_ = 0;  // by each tile, added up
  // What tiles read, and what they update atomically, outside of what they write.
  ByteRanges read_, updated_;
};

}  // namespace softwarp::check
