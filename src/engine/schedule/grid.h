// A launch under way: what its blocks share.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <random>

#include "engine/launch.h"
#include "engine/program.h"
#include "engine/schedule/alarm.h"
#include "engine/schedule/pool.h"

namespace softwarp::engine {

class Grid final : public SharedJob {
 public:
  Grid(const Launch& launch, const Executable& executable);

  std::optional<Fault> run();
  void work(uint32_t thread) noexcept override;

  // The first fault ends the launch.
  void fail(Fault fault);
  bool is_overdue() const { return deadline_ && Clock::now() > *deadline_; }
  bool is_cancelled() const { return launch.cancel && launch.cancel->load(); }

  const Launch& launch;
  const Executable& executable;
  const Dim3 clusters;                      // how many, in each dimension
  const uint64_t serial;                    // tells this launch from all others in the process
  jit::Variant* variant = nullptr;          // null if the launch is only interpreted
  std::unique_ptr<std::mt19937_64> random;  // with a schedule seed
  std::vector<bool> watched;                // by the observer, for each instruction
  std::atomic<bool> stop = false;

 private:
  friend class Worker;

  struct Range {
    uint64_t begin = 0, end = 0;
  };
  // A part of the grid. Each thread starts on its own, which is still in its cache from the last
  // launch, and then helps with the others.
  struct alignas(64) Share {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };
  Range claim(uint32_t& share, uint64_t most);

  uint32_t threads_ = 1;
  std::optional<Clock::time_point> deadline_;
  std::mutex fault_mutex_;
  std::optional<Fault> fault_;
  std::atomic<bool> has_woken_pool_ = false;
  Share only_share_;
  std::vector<Share> many_shares_;
  std::span<Share> shares_{&only_share_, 1};
};

}  // namespace softwarp::engine
