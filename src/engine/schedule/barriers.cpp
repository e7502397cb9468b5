#include "engine/schedule/barriers.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace softwarp::engine {

void Barriers::start_block(uint32_t warp_count) {
  warp_count_ = warp_count;
  for (const uint32_t number : Lanes(std::exchange(used_, 0))) reset(number);
}

const Barriers::Barrier* Barriers::complete(uint32_t number, uint32_t living) const {
  const Barrier& barrier = barriers_[number];
  const auto alive = static_cast<uint32_t>(std::popcount(living));
  const uint32_t wanted = barrier.threads ? barrier.threads / ir::kWarpSize : alive;
  // Nobody waits for warps that have exited.
  const uint32_t excused = barrier.waiting == living ? warp_count_ - alive : 0;
  return barrier.arrivals > 0 && barrier.arrivals + excused >= wanted ? &barrier : nullptr;
}

void Barriers::reset(uint32_t number) {
  Barrier& barrier = barriers_[number];
  waiting_ &= ~barrier.waiting;
  barrier.waiting = barrier.arrivals = barrier.votes = 0;
  barrier.steps.clear();
}

void ClusterBarrier::configure(std::span<const BlockState* const> blocks, uint32_t warp_count) {
  blocks_ = blocks;
  warp_count_ = warp_count;
  arrived_.assign(blocks.size() * warp_count, 0);
}

void ClusterBarrier::arrive(uint32_t rank, uint32_t warp, uint32_t lanes) {
  arrived_[rank * warp_count_ + warp] |= lanes;
  has_arrivals_ = true;
  settle();
}

uint32_t ClusterBarrier::passed(uint32_t rank, uint32_t warp, uint32_t lanes) {
  const uint32_t& arrived = arrived_[rank * warp_count_ + warp];
  // Threads that have exited since the last arrival count as well.
  if (lanes & arrived) settle();
  return lanes & ~arrived;
}

void ClusterBarrier::settle() {
  if (!has_arrivals_) return;
  const uint32_t* arrived = arrived_.data();
  for (const BlockState* block : blocks_)
    for (uint32_t warp = 0; warp < warp_count_; ++warp)
      if (block->warps[warp].live & ~*arrived++) return;
  end_phase();
}

void ClusterBarrier::end_phase() {
  std::ranges::fill(arrived_, 0);
  has_arrivals_ = false;
}

}  // namespace softwarp::engine
