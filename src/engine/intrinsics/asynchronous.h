// What the intrinsics for mbarriers and asynchronous copies share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/warp_call.h"
#include "ir/asynchronous.h"

namespace softwarp::engine::intrinsics {

// Bulk copies move whole units of this many bytes.
inline constexpr uint32_t kBulkUnit = 16;

inline std::byte* shared_bytes(const WarpCall& call, uint32_t lane, uint32_t address, uint32_t size,
                               uint32_t alignment, AccessKind kind) {
  const bool is_own = address >> ir::kClusterRankShift == 0;
  return call.resolve(lane, is_own ? ir::Space::Shared : ir::Space::Cluster, address, size,
                      alignment, kind);
}

// Tells the mbarrier at this Cluster address that bytes have come.
void complete_transaction(const WarpCall& call, uint32_t lane, uint32_t barrier, uint32_t bytes);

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

constexpr AccessKind access_of(ir::Reduction reduction) {
  return reduction.combine == ir::Combine::Exchange ? AccessKind::Write : AccessKind::Atomic;
}

// Copies, or combines each element with its destination atomically.
void reduce_into(std::byte* to, const std::byte* from, size_t size, ir::Reduction reduction);

}  // namespace softwarp::engine::intrinsics
