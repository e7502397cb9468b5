// Addresses at which threads cannot race, so that a kernel has one right answer.
#pragma once

#include <vector>

#include "draft.h"

namespace softwarp::differential {

class Places {
 public:
  static constexpr uint32_t kLargestAccess = 32;

  explicit Places(Draft& draft);

  // Each gives `size` bytes, aligned to that, in a space or in one that lies within it.
  // Of memory that nobody writes: global, constant or a parameter.
  ir::Address input(ir::Space space, uint32_t size);
  // Of the thread's own: global, shared or local.
  ir::Address own(ir::Space space, uint32_t size, bool may_be_local);
  // All of a slot of the thread, and its size.
  std::pair<ir::Address, uint32_t> own_slot();
  // Of the warp's own, at which its lanes collide: global or shared.
  ir::Address of_warp(ir::Space space, uint32_t size);
  // In global memory. Atomics of the same `kind` commute there.
  ir::Address counter(uint32_t kind, uint32_t size);
  // The thread's own, for one purpose each, in shared memory.
  ir::Address mbarrier() const { return {ir::Space::Cluster, mbarrier_}; }
  ir::Address box();
  // 128 bytes of shared memory that are the warp's.
  Value warp_tile() const { return warp_tile_; }
  // Memory of a thread, and the same memory of another in its block or, with a rank, its cluster.
  std::pair<ir::Address, ir::Address> neighbours(ir::Space space, uint32_t size);
  // How many bytes at the end of global and of shared memory nothing else uses.
  static constexpr uint32_t kTail = 8 * kMostPerBlock;
  uint32_t shared_end() const { return ir::kSharedStart + d_.made.kernel.static_shared_size; }

  void init_mbarrier(Value address);
  // Puts what is in local and shared memory into the digests, and those into global memory.
  void write_results();

 private:
  // Each thread owns `size` bytes, `stride` apart.
  struct Region {
    ir::Space space;
    uint32_t stride, size, start;
    Value slot;  // the address of the thread's own, less `start`
  };

  void add_region(ir::Space space, uint32_t stride, uint32_t size);
  uint32_t allocate(ir::Space space, uint32_t size);
  const Region& choose_region(ir::Space space, uint32_t size);
  Value scaled(ir::Space space, Value index, uint32_t stride, bool is_signed);
  ir::Address within(ir::Address start, uint32_t room, uint32_t size);
  ir::Address as_seen_from(ir::Space space, const ir::Address& address);
  void access_slot(ir::Op op, const Region& region, Value slot);

  Draft& d_;
  ir::Builder& b_;
  uint32_t global_end_ = kRegionsAt;
  std::vector<Region> regions_;
  Value mbarrier_, warp_tile_, warp_slot_;
  uint32_t results_at_[2] = {};
};

}  // namespace softwarp::differential
