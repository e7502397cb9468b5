// A launch under way: what its blocks share.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <random>

#include "engine/launch.h"
#include "engine/schedule/alarm.h"
#include "engine/schedule/executor.h"
#include "engine/schedule/pool.h"

namespace softwarp::engine {

class Residents;

class Grid final : public SharedJob {
 public:
  struct Range {
    uint64_t begin = 0, end = 0;
  };

  // `polls`: the kernel has a Yield. `is_brief` outlives the launch. With a `portion`, only that
  // runs.
  Grid(const Launch& launch, const ir::Kernel& kernel, const Engine& engine, bool polls,
       std::atomic<bool>& is_brief, const Portion* portion = nullptr,
       const Launch* stated = nullptr);
  ~Grid() override;

  std::optional<Fault> run();
  void work(uint32_t thread) noexcept override;

  bool is_overdue() const { return deadline_ && Clock::now() > *deadline_; }
  // By a fault, by the timeout or from outside.
  bool is_stopped() const {
    return stop.load(std::memory_order_relaxed) || (launch.cancel && launch.cancel->load());
  }

  // The clusters that are to run are counted from 0. This gives one's number in the whole grid.
  uint64_t cluster_count() const { return cluster_count_; }
  uint64_t cluster_number(uint64_t count) const { return portion_ ? in_portion(count) : count; }

  // If its blocks may wait for each other, these hand out the clusters; otherwise claim() does.
  Residents* residents() const { return residents_.get(); }
  uint64_t resident_clusters() const;
  // At `most` so many clusters. `share` starts as the thread's number.
  Range claim(uint32_t& share, uint64_t most);

  uint32_t threads() const { return threads_; }
  bool has_woken_pool() const { return has_woken_pool_.load(std::memory_order_relaxed); }
  void wake_pool_once();

  const Launch& launch;
  const Launch& stated;  // by the program, and for messages; see engine/reshape.h
  // So many rows of blocks stand for each stated one. They are claimed together, and run in order.
  const uint32_t rounds;
  const ir::Kernel& kernel;
  const Engine& engine;
  const Dim3 clusters;  // how many, in each dimension
  const uint32_t warps_per_block;
  const uint64_t serial;                    // tells this launch from all others in the process
  std::unique_ptr<std::mt19937_64> random;  // with a schedule seed
  std::atomic<bool> stop = false;
  // Whether the kernel's last launch was too short to be worth waking other threads for.
  std::atomic<bool>& is_brief;

 private:
  // A part of the grid. Each thread starts on its own, which is still in its cache from the last
  // launch, and then helps with the others.
  struct alignas(64) Share {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };

  // The first fault ends the launch.
  void fail(Fault fault);
  uint64_t in_portion(uint64_t count) const;

  const Portion* portion_;
  std::vector<uint64_t> run_starts_;  // how many clusters come before each of the portion's runs
  uint64_t cluster_count_ = 0;
  uint32_t threads_ = 1;
  std::optional<Clock::time_point> deadline_;
  std::mutex fault_mutex_;
  std::optional<Fault> fault_;
  std::atomic<bool> has_woken_pool_ = false;
  std::unique_ptr<Residents> residents_;
  Share only_share_;
  std::vector<Share> many_shares_;
  std::span<Share> shares_{&only_share_, 1};
};

}  // namespace softwarp::engine
