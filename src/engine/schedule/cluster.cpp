#include <algorithm>

#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"

namespace softwarp::engine {
namespace {

Dim3 position_in(Dim3 extent, uint64_t number) {
  if (number < extent.x) return {static_cast<uint32_t>(number), 0, 0};
  const uint64_t row = number / extent.x;
  return {static_cast<uint32_t>(number % extent.x), static_cast<uint32_t>(row % extent.y),
          static_cast<uint32_t>(row / extent.y)};
}

}  // namespace

void Cluster::start(Grid& grid, uint64_t number) {
  const Dim3 shape = grid.launch.cluster;
  const Dim3 at = position_in(grid.clusters, number);
  while (blocks_.size() < shape.count()) blocks_.push_back(std::make_unique<Block>());
  size_ = shape.count();
  for (uint32_t rank = 0; rank < size_; ++rank) {
    const Dim3 within = position_in(shape, rank);
    blocks_[rank]->start(
        grid, *this,
        {at.x * shape.x + within.x, at.y * shape.y + within.y, at.z * shape.z + within.z}, rank);
  }
}

bool Cluster::take_turn() {
  if (size_ == 1) return blocks_[0]->take_turn();
  // Blocks of a cluster mostly wait for each other, so they get a few rounds together.
  for (int round = 0; round < 8; ++round) {
    bool has_ended = true;
    for (uint32_t rank = 0; rank < size_; ++rank) {
      has_ended = blocks_[rank]->take_turn() && has_ended;
      settle_barrier();
    }
    if (has_ended) return true;
  }
  return false;
}

void Cluster::abandon() {
  for (const auto& block : blocks_) block->abandon();
}

size_t Cluster::memory_size() const {
  size_t size = 0;
  for (const auto& block : blocks_) size += block->memory_size();
  return size;
}

void Cluster::settle_barrier() {
  for (uint32_t rank = 0; rank < size_; ++rank) {
    const Block& block = *blocks_[rank];
    for (uint32_t warp = 0; warp < block.warp_count_; ++warp)
      if (block.state().warps[warp].live & ~block.warps_[warp].at_cluster_barrier) return;
  }
  for (uint32_t rank = 0; rank < size_; ++rank)
    for (Block::Warp& warp : blocks_[rank]->warps_) warp.at_cluster_barrier = 0;
}

}  // namespace softwarp::engine
