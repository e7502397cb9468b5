// A running block: where it is in the grid, its memory, its scheduler and its engine.
#pragma once

#include <memory>
#include <string>

#include "engine/block_state.h"
#include "engine/observer.h"
#include "engine/schedule/block_logs.h"
#include "engine/schedule/block_memory.h"
#include "engine/schedule/executor.h"
#include "engine/schedule/tensor_memory.h"
#include "engine/schedule/warp_scheduler.h"

namespace softwarp::engine {

class Cluster;
class Grid;
class Tracer;

// One object is one block after another, so that its buffers are made only once.
class Block {
 public:
  // One thread at one instruction.
  struct Site {
    uint32_t pc, warp, lane;
  };

  Block(Cluster& cluster, uint32_t rank) : cluster_(cluster), rank_(rank) {}

  // What is the same for all the blocks of a launch that this object will be.
  void configure(Grid& grid);
  void start(Dim3 index);
  // Runs until the block has ended, and says so, or until it seems to wait for other blocks.
  bool take_turn();
  // See Executor.
  uint32_t run_row(uint32_t most) { return is_watched() ? 0 : executor_->run_row(most); }
  void abandon() {
    observer_.reset();
    logs_.abandon();
  }
  size_t memory_size() const;

  const Grid& grid() const { return *grid_; }
  const ir::Kernel& kernel() const;
  Cluster& cluster() const { return cluster_; }
  uint32_t rank() const { return rank_; }
  Dim3 index() const;
  Dim3 thread_index(uint32_t warp, uint32_t lane) const;
  [[gnu::always_inline]] const uint16_t* thread_indices(int dimension, uint32_t warp) const {
    return &thread_indices_[dimension][warp * ir::kWarpSize];
  }
  [[gnu::always_inline]] BlockState& state() { return state_; }
  [[gnu::always_inline]] BlockMemory& memory() { return memory_; }
  TensorMemory& tensor_memory() { return tensor_memory_; }
  const Registers& registers() const { return *executor_; }
  const WarpScheduler& scheduler() const { return scheduler_; }

  BlockLogs& logs() { return logs_; }

  // Those who hear of what the block does; either may be null.
  BlockObserver* observer() const { return observer_.get(); }
  Tracer* tracer() const { return tracer_; }
  void set_tracer(Tracer* tracer) { tracer_ = tracer; }
  bool is_watched() const { return observer_ || tracer_; }
  void report(const Step& step, const Access& access);

  // BlockMemory::locate, which ends the launch if the access is bad.
  BlockMemory::Target resolve(Site site, ir::Space space, uint64_t address, uint32_t size,
                              uint32_t alignment, AccessKind kind) {
    const BlockMemory::Target target = memory_.locate(site.warp * ir::kWarpSize + site.lane, space,
                                                      address, size, alignment, kind);
    if (!target.host) refuse(target.fault, site, space, address, size, kind);
    return target;
  }
  [[noreturn]] void fault(FaultKind kind, Site site, const std::string& cause) const;
  // Ends the launch if it is overdue or has been stopped.
  void check_in(Site site) const;
  // "kernel k(), block (0, 0, 0)", and the same with ", thread (0, 0, 0), at app.cu:12".
  std::string describe() const;
  std::string describe(Site site) const;

 private:
  [[noreturn]] void refuse(FaultKind fault_kind, Site site, ir::Space space, uint64_t address,
                           uint32_t size, AccessKind kind) const;

  BlockState state_{};
  BlockMemory memory_;
  BlockLogs logs_{state_};
  TensorMemory tensor_memory_;
  WarpScheduler scheduler_{*this};
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<BlockObserver> observer_;
  Tracer* tracer_ = nullptr;
  Grid* grid_ = nullptr;
  Cluster& cluster_;
  const uint32_t rank_;
  Dim3 shape_{0, 0, 0};
  uint16_t thread_indices_[3][kMaxWarps * ir::kWarpSize] = {};
};

}  // namespace softwarp::engine
