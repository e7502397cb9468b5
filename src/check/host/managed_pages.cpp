#include "check/host/managed_pages.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace softwarp::check {
namespace {

// Each look costs time in step with the region's size, however little of it the work uses.
constexpr uint64_t kMostBytesSearched = uint64_t{4} << 30;
constexpr uint64_t kLeastCost = 1 << 20;

// Present, or swapped out.
bool is_touched(uint64_t entry) { return entry >> 62 != 0; }

// Empty if Linux does not say.
std::vector<uint64_t> page_entries(uint64_t first, uint64_t count) {
  std::vector<uint64_t> entries(count);
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<ssize_t>(count * sizeof(uint64_t));
  if (pread(file, entries.data(), size, static_cast<off_t>(first * sizeof(uint64_t))) != size)
    entries.clear();
  if (file >= 0) close(file);
  return entries;
}

// Some sandboxes have the file, and leave it empty.
bool has_page_table() {
  static const bool has = [] {
    const volatile char touched = 0;
    return std::ranges::any_of(page_entries(reinterpret_cast<uint64_t>(&touched) / kPageBytes, 1),
                               is_touched);
  }();
  return has;
}

}  // namespace

void take_in_host_writes(Region& region) {
  if (region.kind != device::MemoryKind::Managed || region.written.is_all_written()) return;
  const uint64_t first = region.begin / kPageBytes;
  std::vector<uint64_t> entries;
  if ((region.bytes_searched += std::max(region.size, kLeastCost)) <= kMostBytesSearched &&
      has_page_table()) {
    entries = page_entries(first, (region.end() - 1) / kPageBytes + 1 - first);
  }
  if (std::ranges::all_of(entries, is_touched))
    return region.written.mark(region.begin, region.size);
  for (uint64_t page = 0; page < entries.size(); ++page) {
    if (is_touched(entries[page])) region.written.mark((first + page) * kPageBytes, kPageBytes);
  }
}

}  // namespace softwarp::check
