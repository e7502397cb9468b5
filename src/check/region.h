// The objects in global memory: allocations, module variables, and blocks of the device heap
// and of pools.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "check/host/stack.h"
#include "check/operation.h"
#include "check/pools/layout.h"
#include "check/written_bytes.h"
#include "device/memory/memory.h"

namespace softwarp::check {

class KernelFacts;

// Shadow memory is kept in pages of this many bytes, counted from Region::origin().
inline constexpr uint32_t kPageBytes = 4096;
inline constexpr uint32_t kPageWords = kPageBytes / 4;

struct RegionFacts {
  uint64_t begin = 0;
  uint64_t size = 0;
  device::MemoryKind kind = device::MemoryKind::Device;
  std::string name;  // of a variable
  const char* made_by = nullptr;
  const Stack* made_at = nullptr;
  const Stack* freed_at = nullptr;
  std::shared_ptr<const KernelFacts> kernel;  // that called malloc,
  uint32_t kernel_origin = 0;                 // and where
  std::shared_ptr<const Region> whole;        // the allocation that a pool's block lies in
};

struct Region : RegionFacts {
  Region(RegionFacts facts, bool is_written)
      : RegionFacts(std::move(facts)), written(begin, size, is_written) {}

  uint64_t end() const { return begin + size; }
  // A block's pages are those of its allocation.
  uint64_t origin() const {
    return whole ? begin - (begin - whole->origin()) % kPageBytes : begin & ~uint64_t{31};
  }
  const Region& allocation() const { return whole ? *whole : *this; }
  // "the 4000-byte allocation from cudaMalloc"
  std::string describe() const;
  // Where it was made and freed, as far as that is known.
  void add_context(Finding& finding) const;

  WrittenBytes written;
  std::atomic<bool> is_freed{false};
  std::atomic<bool> is_undivided{false};    // its pools count no longer, since a graph has used it
  std::atomic<uint64_t> bytes_searched{0};  // for the host's writes
};

using RegionRef = std::shared_ptr<Region>;

// A freed region stays, without its shadow memory, until its addresses are given out again.
// May be used from many threads.
class Regions {
 public:
  void add(RegionFacts facts, bool is_written);
  // Gives the region as it was, or nothing if none lives at `begin`.
  RegionRef mark_freed(uint64_t begin, const Stack* stack);
  std::vector<RegionRef> forget(uint64_t begin, uint64_t size);

  // The region that holds `address`, or else one that ends there.
  RegionRef find(uint64_t address) const;
  // The living region that ends closest before `address`, or begins closest after it.
  RegionRef nearest(uint64_t address) const;
  std::vector<RegionRef> living() const;

 private:
  std::vector<RegionRef> erase(uint64_t begin, uint64_t size);

  mutable std::shared_mutex mutex_;
  std::map<uint64_t, RegionRef> by_begin_;
};

// The regions as one operation sees them, with the blocks of pools in place of their allocations.
class RegionView {
 public:
  RegionView(const Regions& regions, PoolLayout pools)
      : regions_(regions), pools_(std::move(pools)) {}

  // As those of Regions. Between the blocks of a pool there is nothing.
  RegionRef find(uint64_t address) const;
  RegionRef nearest(uint64_t address) const;
  // For copies and fills, with which an allocator may prepare its pool.
  RegionRef find_or_whole(uint64_t address) const;
  void mark_all_written() const;

 private:
  bool is_divided(const RegionRef& whole) const;
  RegionRef block_at(uint64_t address, const RegionRef& whole) const;

  const Regions& regions_;
  const PoolLayout pools_;
};

}  // namespace softwarp::check
