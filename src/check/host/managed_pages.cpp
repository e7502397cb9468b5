#include "check/host/managed_pages.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "support/host/pages.h"

namespace softwarp::check {
namespace {

// Each look costs time in step with the region's size, however little of it the work uses.
constexpr uint64_t kMostBytesSearched = uint64_t{4} << 30;
constexpr uint64_t kLeastCost = 1 << 20;

constexpr uint64_t kTailBytes = 64 << 10;
// As a float or a double it is all but zero.
constexpr uint32_t kPattern = 0x0013a7c5;

uint64_t tail_of(const Region& region) {
  return region.size <= kTailBytes ? region.begin
                                   : (region.end() - kTailBytes) / kPageBytes * kPageBytes;
}

// In the device's mapping. The last may reach into the red zone.
std::span<uint32_t> words_of_tail(const Region& region) {
  const uint64_t begin = tail_of(region);
  return {reinterpret_cast<uint32_t*>(device::memory::host_view(begin)),
          (region.end() - begin + 3) / 4};
}

}  // namespace

void ManagedTails::prepare(const RegionRef& region) {
  if (region->begin % kPageBytes != 0 || host::touched_pages(region->begin / kPageBytes, 1).empty())
    return;
  std::ranges::fill(words_of_tail(*region), kPattern);
  const std::scoped_lock lock(mutex_);
  if (prepared_.size() == prepared_.capacity())
    std::erase_if(prepared_, [](const RegionRef& old) { return old->is_freed.load(); });
  prepared_.push_back(region);
}

void ManagedTails::settle() {
  const std::scoped_lock lock(mutex_);
  for (const RegionRef& region : std::exchange(prepared_, {})) {
    if (region->is_freed) continue;
    // These pages are shared, so they only leave the host's page table, which then tells again.
    uint64_t address = tail_of(*region);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    host::advise_pages(reinterpret_cast<void*>(address), region->end() - address,
                       host::PageAdvice::DiscardPrivate);
    for (uint32_t& word : words_of_tail(*region)) {
      uint32_t expected = kPattern;
      if (word != kPattern || !std::atomic_ref(word).compare_exchange_strong(expected, 0))
        region->written.mark(address, sizeof word);
      address += sizeof word;
    }
  }
}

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
