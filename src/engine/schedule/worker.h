// One thread's share of a launch.
#pragma once

#include <memory>

#include "engine/schedule/cluster.h"
#include "engine/schedule/grid.h"
#include "engine/schedule/residents.h"

namespace softwarp::engine {

class Worker {
 public:
  Worker(Grid& grid, uint32_t thread);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void run();

 private:
  void run_batches();
  void run_clusters(uint64_t begin, uint64_t end);
  void run_in_turns(Residents& residents);
  void keep_time();

  Grid& grid_;
  const uint32_t thread_;
  Residents::Turn turn_;  // holds the cluster
  uint64_t batch_ = 1;
  Clock::time_point started_, claimed_at_;
};

}  // namespace softwarp::engine
