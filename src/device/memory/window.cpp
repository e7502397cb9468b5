#include "device/memory/window.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "device/base/error.h"
#include "device/memory/host_faults.h"
#include "device/memory/host_memory.h"
#include "device/memory/observer.h"
#include "support/host/pages.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

using host::PageAdvice;

constexpr uint64_t kGiB = uint64_t{1} << 30;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Takes less where the address space is limited, as under `ulimit -v` or a sanitizer.
uint64_t reserve_addresses(uint64_t parts, uint64_t& part_size) {
  for (part_size = 2048 * kGiB; part_size >= kGiB / 16; part_size /= 2) {
    const uint64_t size = parts * part_size + 2 * kPageSize;
    void* start = mmap(nullptr, size, PROT_NONE, kAnonymous, -1, 0);
    if (start == MAP_FAILED) continue;
    host::advise_pages(start, size, PageAdvice::NotInCoreFiles);
    return round_up(reinterpret_cast<uint64_t>(start), kPageSize);
  }
  say_once("cannot reserve addresses for device memory. Raise the limit of `ulimit -v`.");
  fail(CUDA_ERROR_OUT_OF_MEMORY);
}

void open_margin(std::byte* start) {
  require(mprotect(start, engine::kGlobalMargin, PROT_READ) == 0, CUDA_ERROR_OUT_OF_MEMORY);
}

void map_twice(void* first, void* second, uint64_t size) {
  const int file = host::create_memory_file("softwarp");
  bool is_mapped = file >= 0 && ftruncate(file, static_cast<off_t>(size)) == 0;
  for (void* at : {first, second}) {
    is_mapped =
        is_mapped && mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == at;
  }
  close(file);
  require(is_mapped, CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace

uint64_t PageSet::assign(Range pages, bool value) {
  uint64_t changed = 0;
  for (uint64_t page = pages.address; page < pages.end();) {
    const uint64_t count = std::min(64 - page % 64, pages.end() - page);
    const uint64_t mask = UINT64_MAX >> (64 - count) << (page % 64);
    const uint64_t before = word(page / 64);
    const uint64_t after = value ? before | mask : before & ~mask;
    words_[page / 64].store(after, std::memory_order_release);
    changed += std::popcount(before ^ after);
    page += count;
  }
  return changed;
}

Range PageSet::run_around(uint64_t page) const {
  uint64_t end = page + 1;
  for (uint64_t ones = 1; ones != 0 && end / 64 < words_.size(); end += ones) {
    ones = std::countr_one(word(end / 64) >> (end % 64));
  }
  uint64_t begin = page;
  for (uint64_t ones = 1; ones != 0 && begin != 0; begin -= ones) {
    ones = std::countl_one(word((begin - 1) / 64) << (63 - (begin - 1) % 64));
  }
  return {begin, end - begin};
}

Window::Window()
    : maps_host_part_twice_(memory_observer != nullptr && memory_observer->protects_host_memory()),
      base_(reserve_addresses(maps_host_part_twice_ ? 4 : 3, part_size_)),
      kept_(2 * part_size_ / kPageSize) {
  const uint64_t pages = 2 * part_size_ / kPageSize;
  for (int device = 0; device < device_count(); ++device) {
    rights_.push_back({PageSet(pages), PageSet(pages)});
  }
  // The first page of a part is never used, so that no run of pages crosses into another part.
  for (int part = 0; part < 2; ++part) {
    opened_[part] = base_ + part * part_size_ + kPageSize;
    open_margin(host_view(opened_[part]) - engine::kGlobalMargin);
    free_[part].add({opened_[part], part_size_ - kPageSize});
  }
  explain_host_faults(base_, part_size_);
}

std::byte* Window::host_view(uint64_t address) const {
  if (maps_host_part_twice_ ? contains(address) : part_of(address) == Part::Device)
    address += 2 * part_size_;
  return reinterpret_cast<std::byte*>(address);
}

engine::Span Window::find(uint64_t address, int device, bool for_writing) const {
  const PageSet& open = for_writing ? rights_[device].writable : rights_[device].readable;
  const uint64_t page = (address - base_) / kPageSize;
  if (!open.has(page)) return {};
  const Range run = open.run_around(page);
  const uint64_t begin = base_ + run.address * kPageSize;
  return {begin, run.size * kPageSize, host_view(begin)};
}

Access Window::access_of(uint64_t address, int device) const {
  const uint64_t page = (address - base_) / kPageSize;
  if (rights_[device].writable.has(page)) return Access::ReadWrite;
  return rights_[device].readable.has(page) ? Access::Read : Access::None;
}

uint64_t Window::reserve(Part part, uint64_t size, uint64_t alignment, uint64_t wanted) {
  FreeRanges& free = free_[static_cast<int>(part)];
  const bool is_as_wanted = wanted != 0 && wanted % alignment == 0 && free.take({wanted, size});
  const Range range{is_as_wanted ? wanted : free.take(size, alignment), size};
  require(range.address != 0, CUDA_ERROR_OUT_OF_MEMORY);
  try {
    open_up_to(part, range.end());
  } catch (const Error&) {
    free.add(range);
    throw;
  }
  kept_pages_ -= kept_.assign(pages_of(range), false);
  advise_page_size(range, true);
  return range.address;
}

// What is larger than the host's memory can only be used sparsely, and a huge page would make each
// byte that is touched cost 2 MiB.
void Window::advise_page_size(Range range, bool is_in_use) const {
  if (range.size <= host_memory_size()) return;
  host::advise_pages(host_view(range.address), range.size,
                     is_in_use ? PageAdvice::Small : PageAdvice::Huge);
}

void Window::open_up_to(Part part, uint64_t end) {
  uint64_t& opened = opened_[static_cast<int>(part)];
  if (end <= opened) return;
  map_anonymous({opened, end - opened});
  open_margin(host_view(end - 1) + 1);
  opened = end;
}

void Window::unreserve(Range range) {
  for (size_t device = 0; device < rights_.size(); ++device) {
    set_access(range, static_cast<int>(device), Access::None);
  }
  advise_page_size(range, false);
  const uint64_t most_kept = std::min(host_memory_size() / 8, 2 * kGiB);
  if (kept_pages_ * kPageSize + range.size <= most_kept) {
    kept_pages_ += kept_.assign(pages_of(range), true);
  } else {
    discard(range);
  }
  free_[static_cast<int>(part_of(range.address))].add(range);
}

void Window::set_access(Range range, int device, Access access) {
  rights_[device].readable.assign(pages_of(range), access != Access::None);
  rights_[device].writable.assign(pages_of(range), access == Access::ReadWrite);
}

void Window::map_file(Range range, int file, uint64_t offset) {
  const void* mapped = mmap(host_view(range.address), range.size, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_FIXED, file, static_cast<off_t>(offset));
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
}

void Window::map_anonymous(Range range) {
  std::byte* bytes = host_view(range.address);
  if (maps_host_part_twice_ && part_of(range.address) == Part::Host) {
    return map_twice(reinterpret_cast<void*>(range.address), bytes, range.size);
  }
  const void* mapped =
      mmap(bytes, range.size, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED, -1, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  host::advise_pages(bytes, range.size, PageAdvice::Huge);
  if (part_of(range.address) == Part::Device) {
    host::advise_pages(bytes, range.size, PageAdvice::NotInCoreFiles);
    host::advise_pages(bytes, range.size, PageAdvice::NotInChildren);
  }
}

void Window::discard(Range range) const {
  const uint64_t begin = round_up(range.address, getpagesize());
  const uint64_t end = range.end() / getpagesize() * getpagesize();
  const bool is_shared = maps_host_part_twice_ && part_of(begin) == Part::Host;
  if (begin < end)
    host::advise_pages(host_view(begin), end - begin,
                       is_shared ? PageAdvice::DiscardShared : PageAdvice::DiscardPrivate);
}

}  // namespace softwarp::device
