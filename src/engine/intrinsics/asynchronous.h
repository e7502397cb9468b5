// What the intrinsics for mbarriers and asynchronous copies share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/intrinsics/accessor.h"
#include "ir/asynchronous.h"

namespace softwarp::engine::intrinsics {

using ir::kBulkUnit;

// The lanes whose copy to global memory makes a difference. CUTLASS lets all of a warp ask for the
// same one.
uint32_t distinct_stores(const WarpCall& call);

// Tells the mbarrier at `place` that bytes have come.
void complete_transaction(std::byte* place, uint32_t bytes);

// Calls deliver(barrier, address) for each block of a multicast mask, or just once if that is 0.
template <class Deliver>
void for_each_receiver(uint32_t blocks, uint32_t barrier, uint32_t address, Deliver deliver) {
  if (blocks == 0) return deliver(barrier, address);
  constexpr uint32_t kOffset = (1U << ir::kClusterRankShift) - 1;
  for (const uint32_t rank : Lanes(blocks)) {
    const uint32_t tag = (rank + 1) << ir::kClusterRankShift;
    deliver((barrier & kOffset) | tag, (address & kOffset) | tag);
  }
}

// Copies, or combines each element with its destination atomically.
void reduce_into(std::byte* to, const std::byte* from, size_t size, ir::Reduction reduction);

}  // namespace softwarp::engine::intrinsics
