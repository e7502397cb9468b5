#include "engine/schedule/cluster.h"

#include "engine/schedule/grid.h"
#include "engine/schedule/residents.h"

namespace softwarp::engine {
namespace {

// Blocks of a cluster mostly wait for each other, so they get a few turns together.
constexpr int kTurnsTogether = 8;
// A cluster that waits for its own tensor cores goes on for longer.
constexpr int kMostTurns = 256;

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
  cancelled_ = 0;
  late_.clear();
  const Dim3 at = position_in(grid.clusters, grid.cluster_number(number));
  if (states_.size() == 1) return blocks_[0]->start(at);
  const Dim3 shape = grid.launch.cluster;
  for (uint32_t rank = 0; rank < states_.size(); ++rank) {
    const Dim3 within = position_in(shape, rank);
    blocks_[rank]->start(
        {at.x * shape.x + within.x, at.y * shape.y + within.y, at.z * shape.z + within.z});
  }
}

bool Cluster::take_turn() {
  const int patience = states_.size() == 1 ? 1 : kTurnsTogether;
  for (int turn = 0, quiet = 0; turn < kMostTurns && quiet < patience; ++turn) {
    for (const auto& [mbarrier, signal] : late_) signal(mbarrier);
    late_.clear();
    bool has_ended = true;
    for (uint32_t rank = 0; rank < states_.size(); ++rank) {
      has_ended = blocks_[rank]->take_turn() && has_ended;
      if (states_.size() > 1) barrier_.settle();
    }
    if (has_ended) return true;
    quiet = late_.empty() ? quiet + 1 : 0;
  }
  return false;
}

void Cluster::signal_now(std::byte* mbarrier) {
  std::erase_if(late_, [&](const auto& late) {
    if (late.first == mbarrier) late.second(mbarrier);
    return late.first == mbarrier;
  });
}

std::optional<Dim3> Cluster::cancel_another() {
  const Grid& grid = blocks_[0]->grid();
  const std::optional<uint64_t> number = grid.residents()->cancel(cancelled_++);
  if (!number) return std::nullopt;
  const Dim3 at = position_in(grid.clusters, grid.cluster_number(*number));
  const Dim3 shape = grid.launch.cluster;
  return Dim3{at.x * shape.x, at.y * shape.y, at.z * shape.z};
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
