// Blocks that start together, and run on one host thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/schedule/barriers.h"
#include "engine/schedule/block.h"

namespace softwarp::engine {

// Without clusters, each block is one.
class Cluster {
 public:
  void start(Grid& grid, uint64_t number);
  // Says whether all its blocks have ended.
  bool take_turn();
  // See Executor.
  uint32_t run_row(uint32_t most) { return states_.size() == 1 ? blocks_[0]->run_row(most) : 0; }
  void abandon();
  size_t memory_size() const;

  std::span<const BlockState* const> states() const { return states_; }  // by rank
  Block& block(uint32_t rank) const { return *blocks_[rank]; }
  ClusterBarrier& barrier() { return barrier_; }
  void set_tracer(Tracer* tracer);
  // Takes the place of a cluster that has not started, and gives the index of its first block.
  std::optional<Dim3> cancel_another();
  // The tensor core signals an mbarrier only when every warp has had a turn. If it did so at once,
  // the warp that feeds it could go through two phases before the others had seen the first.
  using Signal = void (*)(std::byte* mbarrier);
  void signal_later(std::byte* mbarrier, Signal signal) { late_.emplace_back(mbarrier, signal); }
  // Delivers what is on its way to that mbarrier.
  void signal_now(std::byte* mbarrier);

 private:
  void configure(Grid& grid);

  std::vector<std::unique_ptr<Block>> blocks_;  // an earlier launch may have left more
  std::vector<const BlockState*> states_;
  ClusterBarrier barrier_;
  std::vector<std::pair<std::byte*, Signal>> late_;
  uint64_t grid_serial_ = 0;
  uint64_t cancelled_ = 0;
};

}  // namespace softwarp::engine
