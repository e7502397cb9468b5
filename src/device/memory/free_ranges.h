// A set of free address ranges, handed out by best fit.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace softwarp::device {

struct Range {
  uint64_t address = 0;
  uint64_t size = 0;

  uint64_t end() const { return address + size; }
};

class FreeRanges {
 public:
  // Ranges never join across a multiple of `boundary`, unless that is 0.
  explicit FreeRanges(uint64_t boundary = 0) : boundary_(boundary) {}

  // Gives the free range that this one has become part of.
  Range add(Range range);
  // Gives 0 if nothing fits.
  uint64_t take(uint64_t size, uint64_t alignment);
  // False unless all of `range` is free.
  bool take(Range range);

 private:
  bool may_join_at(uint64_t address) const { return boundary_ == 0 || address % boundary_ != 0; }
  void insert(Range range);
  void erase(Range range);

  uint64_t boundary_;
  std::map<uint64_t, uint64_t> sizes_;               // by address
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  // size, address
};

}  // namespace softwarp::device
