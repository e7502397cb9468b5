// The memory that a block sees: from a thread's address to the host's, or to the GPU's error.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "engine/aligned_buffer.h"
#include "engine/block_state.h"
#include "engine/launch.h"
#include "engine/warp_call.h"

namespace softwarp::engine {

constexpr AccessKind access_kind(ir::Op op) {
  if (op == ir::Op::Load) return AccessKind::Read;
  return op == ir::Op::Store ? AccessKind::Write : AccessKind::Atomic;
}

// The space that an address in `space` really lies in, and the address there, for a block with
// this ir::Special::SharedBase.
std::pair<ir::Space, uint64_t> classify(ir::Space space, uint64_t address, uint32_t shared_base);

class BlockMemory {
 public:
  struct Target {
    std::byte* host;  // null if the access faults
    ir::Space space;
    FaultKind fault = FaultKind::IllegalAddress;
  };

  // Makes room for shared and local memory, and tells `state` where everything is. `cluster` has
  // the states of the cluster's blocks, by rank.
  void configure(const Launch& launch, const ir::Kernel& kernel, BlockState& state,
                 std::span<const BlockState* const> cluster, uint32_t rank);
  size_t size() const { return shared_.size() + local_.size(); }

  // `thread` counts through the block.
  Target locate(uint32_t thread, ir::Space space, uint64_t address, uint32_t size,
                uint32_t alignment, AccessKind kind);
  // Memory that is contiguous for the host, in the addresses of `space`. It may miss `address`.
  Span span_around(ir::Space space, uint64_t address, bool for_writing);
  // The same, but quicker for where most accesses go.
  [[gnu::always_inline]] Span likely_span(ir::Space space, uint64_t address, bool for_writing) {
    if (space == ir::Space::Shared || space == ir::Space::Cluster) return shared_span_;
    const Span& recent = recent_spans_[for_writing][0];
    if (space == ir::Space::Global && address - recent.begin < recent.size) return recent;
    return span_around(space, address, for_writing);
  }
  // The first line of an access to the same offset of every lane's stack, or null if it is bad.
  std::byte* local_line(uint32_t warp, uint32_t offset, uint32_t size) const;

 private:
  Span global_span(uint64_t address, bool for_writing);

  const Launch* launch_ = nullptr;
  std::span<const BlockState* const> cluster_;
  uint32_t shared_base_ = 0;
  uint32_t local_size_ = 0;  // of one thread
  Span shared_span_;
  Span recent_spans_[2][2];  // for reading, for writing
  AlignedBuffer shared_, local_;
};

}  // namespace softwarp::engine
