#include "check/host/managed_pages.h"

#include <algorithm>
#include <vector>

#include "support/host/pages.h"

namespace softwarp::check {
namespace {

// Each look costs time in step with the region's size, however little of it the work uses.
constexpr uint64_t kMostBytesSearched = uint64_t{4} << 30;
constexpr uint64_t kLeastCost = 1 << 20;

}  // namespace

void take_in_host_writes(Region& region) {
  if (region.kind != device::MemoryKind::Managed || region.written.is_all_written()) return;
  const uint64_t first = region.begin / kPageBytes;
  std::vector<bool> touched;
  if ((region.bytes_searched += std::max(region.size, kLeastCost)) <= kMostBytesSearched)
    touched = host::touched_pages(first, (region.end() - 1) / kPageBytes + 1 - first);
  if (std::ranges::count(touched, false) == 0)
    return region.written.mark(region.begin, region.size);
  for (uint64_t page = 0; page < touched.size(); ++page) {
    if (touched[page]) region.written.mark((first + page) * kPageBytes, kPageBytes);
  }
}

}  // namespace softwarp::check
