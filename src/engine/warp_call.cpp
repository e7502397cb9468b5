#include "engine/warp_call.h"

#include "engine/schedule/block.h"
#include "engine/schedule/cluster.h"
#include "engine/schedule/grid.h"

namespace softwarp::engine {

const Launch& WarpCall::launch() const { return block.grid().launch; }

Dim3 WarpCall::block_index() const { return block.index(); }

Dim3 WarpCall::thread_index(uint32_t lane) const { return block.thread_index(warp, lane); }

std::byte* WarpCall::resolve(uint32_t lane, ir::Space space, uint64_t address, uint32_t size,
                             uint32_t alignment, AccessKind kind, uint8_t operand) const {
  if (block.is_watched()) {
    uint64_t addresses[ir::kWarpSize] = {};
    const auto [real_space, real_address] = classify(space, address, block.state().shared_base());
    addresses[lane] = real_address;
    block.report({instruction, pc, warp, mask},
                 {real_space, kind, size, 1U << lane, addresses, operand});
  }

  const BlockState& state = block.state();
  if (space == ir::Space::Shared && (address & (alignment - 1)) == 0 &&
      address < state.shared_size && size <= state.shared_size - address) {
    return state.shared + address;
  }
  return block.resolve({pc, warp, lane}, space, address, size, alignment, kind).host;
}

Span WarpCall::span_around(ir::Space space, uint64_t address, AccessKind kind) const {
  return block.memory().span_around(space, address, kind != AccessKind::Read);
}

Span WarpCall::unobserved_span(ir::Space space, uint64_t address, AccessKind kind) const {
  return block.is_watched() ? Span() : span_around(space, address, kind);
}

uint32_t WarpCall::cluster_rank() const { return block.rank(); }

void WarpCall::arrive_at_cluster_barrier() const {
  block.cluster().barrier().arrive(block.rank(), warp, mask);
}

uint32_t WarpCall::passed_cluster_barrier() const {
  return block.cluster().barrier().passed(block.rank(), warp, mask);
}

std::optional<Dim3> WarpCall::cancel_cluster() const { return block.cluster().cancel_another(); }

void WarpCall::fault(FaultKind kind, uint32_t lane, const std::string& cause) const {
  block.fault(kind, {pc, warp, lane}, cause);
}

}  // namespace softwarp::engine
