// The objects in global memory: allocations, module variables, and blocks of the device heap.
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
};

struct Region : RegionFacts {
  Region(RegionFacts facts, bool is_written)
      : RegionFacts(std::move(facts)), written(begin, size, is_written) {}

  uint64_t end() const { return begin + size; }
  uint64_t origin() const { return begin & ~uint64_t{31}; }
  // "the 4000-byte allocation from cudaMalloc"
  std::string describe() const;
  // Where it was made and freed, as far as that is known.
  void add_context(Finding& finding) const;

  WrittenBytes written;
  std::atomic<bool> is_freed{false};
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

}  // namespace softwarp::check
