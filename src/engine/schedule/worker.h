// One thread's share of a launch.
#pragma once

#include <memory>
#include <vector>

#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"

namespace softwarp::engine {

// Starts clusters in order, and runs each to its end unless it waits. Then it starts others, up to
// as many as the GPU would keep alive, and gives them turns.
class Worker {
 public:
  Worker(Grid& grid, uint32_t thread)
      : grid_(grid), is_owner_(thread == 0), share_(thread % grid.shares_.size()) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void run();

 private:
  bool start_next();
  bool refill();
  void take_turn(size_t position);
  void keep_time();
  void run_shuffled(size_t limit);

  Grid& grid_;
  bool is_owner_;
  uint32_t share_;
  std::vector<std::unique_ptr<Cluster>>& clusters_ = kept_clusters();
  size_t living_ = 0;  // the first so many of clusters_
  Grid::Range claimed_;
  uint64_t batch_ = 1;
  Clock::time_point started_, claimed_at_;

  static std::vector<std::unique_ptr<Cluster>>& kept_clusters();
};

}  // namespace softwarp::engine
