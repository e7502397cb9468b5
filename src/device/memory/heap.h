// What malloc and free in kernels draw from.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "device/base/context_state.h"
#include "device/memory/free_ranges.h"

namespace softwarp::device {

class Heap {
 public:
  Heap(ContextState& context, uint64_t size);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // 0 if there is no room.
  uint64_t allocate(uint64_t size, uint64_t alignment);
  // False unless a living block starts there.
  bool release(uint64_t address);

 private:
  uint64_t base_;
  std::mutex mutex_;
  FreeRanges free_;
  std::unordered_map<uint64_t, uint64_t> block_sizes_;
};

}  // namespace softwarp::device
