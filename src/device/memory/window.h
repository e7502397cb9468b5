// The reserved addresses behind device/memory/memory.h, by the page: who has them and what backs
// them.
//
// The window is three parts long. Device pointers lie in the first, which stays closed to the host.
// The second holds pinned and managed memory. The third holds the bytes of the first. Pages are
// anonymous, because only then does Linux give huge pages by default; one that another process
// needs is moved into a file. For an observer that protects pages of the second part, a fourth maps
// those again.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "device/base/device.h"
#include "device/memory/free_ranges.h"
#include "device/memory/memory.h"

namespace softwarp::device {

// A bit for each page, which any thread may read while one writes.
class PageSet {
 public:
  explicit PageSet(uint64_t pages) : words_(pages / 64 + 1) {}

  bool has(uint64_t page) const { return (word(page / 64) >> (page % 64) & 1) != 0; }
  // Gives the number of pages that changed.
  uint64_t assign(Range pages, bool value);
  // The members around `page`, which is one.
  Range run_around(uint64_t page) const;

 private:
  uint64_t word(uint64_t index) const { return words_[index].load(std::memory_order_acquire); }

  std::vector<std::atomic<uint64_t>> words_;
};

// The const functions may be called at any time; the caller makes the others take turns.
class Window {
 public:
  enum class Part : uint8_t { Device, Host };

  Window();

  uint64_t part_size() const { return part_size_; }
  bool contains(uint64_t address) const { return address - base_ < 2 * part_size_; }
  Part part_of(uint64_t address) const {
    return address - base_ < part_size_ ? Part::Device : Part::Host;
  }
  std::byte* host_view(uint64_t address) const;
  engine::Span find(uint64_t address, int device, bool for_writing) const;
  Access access_of(uint64_t address, int device) const;

  // Fails with "out of memory".
  uint64_t reserve(Part part, uint64_t size, uint64_t alignment, uint64_t wanted = 0);
  // Closes the pages to all devices. They stay mapped, for kernels that still run.
  void unreserve(Range range);
  void set_access(Range range, int device, Access access);
  void map_file(Range range, int file, uint64_t offset);
  void map_anonymous(Range range);
  // The whole anonymous host pages in the range become zeros, and cost nothing until they are
  // touched again.
  void discard(Range range) const;

 private:
  struct Rights {
    PageSet readable, writable;
  };

  Range pages_of(Range range) const {
    return {(range.address - base_) / kPageSize, range.size / kPageSize};
  }
  void advise_page_size(Range range, bool is_in_use) const;
  void open_up_to(Part part, uint64_t end);

  const bool maps_host_part_twice_;
  uint64_t part_size_ = 0;
  uint64_t base_;
  FreeRanges free_[2];
  uint64_t opened_[2];  // the end of what has ever been used of each part
  std::vector<Rights> rights_;
  PageSet kept_;  // free, but not given back to the host, so that using them again is fast
  uint64_t kept_pages_ = 0;
};

}  // namespace softwarp::device
