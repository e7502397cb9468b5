// Blocks that start together, and run on one host thread at a time.
#pragma once

#include <memory>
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
  bool take_turn() { return states_.size() == 1 ? blocks_[0]->take_turn() : take_turns(); }
  void abandon();
  size_t memory_size() const;

  std::span<const BlockState* const> states() const { return states_; }  // by rank
  ClusterBarrier& barrier() { return barrier_; }
  Block& block(uint32_t rank) const { return *blocks_[rank]; }
  void set_tracer(Tracer* tracer);

 private:
  void configure(Grid& grid);
  bool take_turns();

  std::vector<std::unique_ptr<Block>> blocks_;  // an earlier launch may have left more
  std::vector<const BlockState*> states_;
  ClusterBarrier barrier_;
  uint64_t grid_serial_ = 0;
};

}  // namespace softwarp::engine
