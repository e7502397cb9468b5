#include "engine/schedule/cluster.h"

#include "engine/schedule/grid.h"

namespace softwarp::engine {
namespace {

// Blocks of a cluster mostly wait for each other, so they get a few turns together.
constexpr int kTurnsTogether = 8;

Dim3 position_in(Dim3 extent, uint64_t number) {
  if (number < extent.x) return {static_cast<uint32_t>(number), 0, 0};
  const uint64_t row = number / extent.x;
  return {static_cast<uint32_t>(number % extent.x), static_cast<uint32_t>(row % extent.y),
          static_cast<uint32_t>(row / extent.y)};
}

}  // namespace

void Cluster::configure(Grid& grid) {
  const uint32_t size = grid.launch.cluster.count();
  while (blocks_.size() < size) blocks_.push_back(std::make_unique<Block>(*this, blocks_.size()));
  states_.resize(size);
  for (uint32_t rank = 0; rank < size; ++rank) {
    states_[rank] = &blocks_[rank]->state();
    blocks_[rank]->configure(grid);
  }
  barrier_.configure(states_, grid.warps_per_block);
  grid_serial_ = grid.serial;
}

void Cluster::start(Grid& grid, uint64_t number) {
  if (grid_serial_ != grid.serial) configure(grid);
  barrier_.start_cluster();
  const Dim3 at = position_in(grid.clusters, number);
  if (states_.size() == 1) return blocks_[0]->start(at);
  const Dim3 shape = grid.launch.cluster;
  for (uint32_t rank = 0; rank < states_.size(); ++rank) {
    const Dim3 within = position_in(shape, rank);
    blocks_[rank]->start(
        {at.x * shape.x + within.x, at.y * shape.y + within.y, at.z * shape.z + within.z});
  }
}

bool Cluster::take_turns() {
  for (int turn = 0; turn < kTurnsTogether; ++turn) {
    bool has_ended = true;
    for (uint32_t rank = 0; rank < states_.size(); ++rank) {
      has_ended = blocks_[rank]->take_turn() && has_ended;
      barrier_.settle();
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

void Cluster::set_tracer(Tracer* tracer) {
  for (const auto& block : blocks_) block->set_tracer(tracer);
}

}  // namespace softwarp::engine
