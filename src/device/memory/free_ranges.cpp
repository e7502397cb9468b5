#include "device/memory/free_ranges.h"

#include "device/memory/memory.h"

namespace softwarp::device {

void FreeRanges::insert(Range range) {
  if (range.size == 0) return;
  sizes_.emplace(range.address, range.size);
  by_size_.emplace(range.size, range.address);
}

void FreeRanges::erase(Range range) {
  sizes_.erase(range.address);
  by_size_.erase({range.size, range.address});
}

Range FreeRanges::add(Range range) {
  if (const auto next = sizes_.find(range.end());
      next != sizes_.end() && may_join_at(range.end())) {
    const Range after{next->first, next->second};
    erase(after);
    range.size += after.size;
  }
  if (auto previous = sizes_.lower_bound(range.address); previous != sizes_.begin()) {
    --previous;
    const Range before{previous->first, previous->second};
    if (before.end() == range.address && may_join_at(range.address)) {
      erase(before);
      range = {before.address, before.size + range.size};
    }
  }
  insert(range);
  return range;
}

uint64_t FreeRanges::take(uint64_t size, uint64_t alignment) {
  for (auto fit = by_size_.lower_bound({size, 0}); fit != by_size_.end(); ++fit) {
    const auto [free_size, free_address] = *fit;
    const uint64_t address = round_up(free_address, alignment);
    if (address - free_address <= free_size - size) {
      take(Range{address, size});
      return address;
    }
  }
  return 0;
}

bool FreeRanges::take(Range range) {
  auto holder = sizes_.upper_bound(range.address);
  if (holder == sizes_.begin()) return false;
  --holder;
  const Range free{holder->first, holder->second};
  if (range.address > free.end() || range.size > free.end() - range.address) return false;
  erase(free);
  insert({free.address, range.address - free.address});
  insert({range.end(), free.end() - range.end()});
  return true;
}

}  // namespace softwarp::device
