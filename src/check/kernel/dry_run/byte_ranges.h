// A set of addresses, as ascending ranges that do not meet.
#pragma once

#include <cstdint>
#include <vector>

#include "check/kernel/state/launch_state.h"

namespace softwarp::check {

class ByteRanges {
 public:
  ByteRanges() = default;
  // In any order, and they may overlap.
  explicit ByteRanges(std::vector<Interval> ranges);

  const std::vector<Interval>& all() const { return ranges_; }
  uint64_t bytes() const;
  bool overlaps(const ByteRanges& other) const { return without(other).bytes() != bytes(); }
  ByteRanges without(const ByteRanges& other) const;

  void add(const ByteRanges& other);
  // Makes `count` copies, each `step` further on. Takes the ranges that this needs from `budget`,
  // and gives false if there are too few.
  bool repeat(int64_t step, uint32_t count, uint64_t& budget);

 private:
  void sort();
  void join_neighbours();

  std::vector<Interval> ranges_;
};

}  // namespace softwarp::check
