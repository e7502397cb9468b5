// A block's tensor memory, and which of its columns are allocated.
#pragma once

#include <bit>
#include <cstdint>

#include "engine/aligned_buffer.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::engine {

// A block has all of it to itself, as if no other ran on its SM.
struct TensorMemory {
  static constexpr uint32_t granules(uint32_t column, uint32_t columns) {
    return ((1U << columns / ir::kColumnGranule) - 1) << column / ir::kColumnGranule;
  }

  void start_block() {
    allocated = wanted = granted = 0;
    may_allocate = true;
  }
  uint32_t allocated_columns() const { return std::popcount(allocated) * ir::kColumnGranule; }
  size_t size() const { return buffer.size(); }
  // The lanes of a column lie together, and the next column follows.
  uint32_t* column(uint32_t number) {
    constexpr size_t kSize = sizeof(uint32_t) * ir::kCellLanes * ir::kCellColumns;
    return reinterpret_cast<uint32_t*>(buffer.reserve(kSize)) + size_t{number} * ir::kCellLanes;
  }

  AlignedBuffer buffer;
  uint32_t allocated = 0;  // a bit for each granule
  // The block of a pair that asks second allocates for both. These are the first one's columns,
  // while it waits, and the granules that it has yet to hear of.
  uint32_t wanted = 0, granted = 0;
  uint32_t allocated_at = 0, allocated_by = 0;  // the instruction and the warp, of the latest
  bool may_allocate = true;
};

}  // namespace softwarp::engine
