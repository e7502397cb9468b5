// What the host has written of managed memory.
#pragma once

#include <mutex>
#include <vector>

#include "check/region.h"

namespace softwarp::check {

// A page does not show how much of it the host has filled. So the end of a new allocation holds a
// pattern, until work is first queued. Then the words that still have it become zeros again, and
// the others count as written. May be used from many threads.
class ManagedTails {
 public:
  void prepare(const RegionRef& region);
  void settle();

 private:
  std::mutex mutex_;
  std::vector<RegionRef> prepared_;
};

// Marks as written the pages that the host has touched. The device has a mapping of its own, so
// those are the ones that Linux has entered in the host's.
void take_in_host_writes(Region& region);

}  // namespace softwarp::check
