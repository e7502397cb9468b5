// What the rules know of the block that they watch.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "check/kernel/memory/cells.h"
#include "check/kernel/memory/contents.h"
#include "check/kernel/memory/shadow.h"
#include "check/kernel/order/asynchronous_order.h"
#include "check/kernel/order/block_order.h"
#include "check/kernel/state/launch_state.h"
#include "engine/observer.h"

namespace softwarp::check {

struct SharedMemory {
  explicit SharedMemory(uint32_t end) : shadow(0, end), written(0, end, false) {
    written.mark(0, ir::kSharedStart);
  }

  Shadow shadow;
  WrittenBytes written;
  Sources sources;
  bool has_visitors = false;  // from other blocks
  bool has_exited = false;
};

// What the blocks of a cluster have in common. They run on one host thread.
struct ClusterState {
  ClusterState(uint32_t blocks, uint32_t shared_end) {
    for (uint32_t rank = 0; rank < blocks; ++rank) shared.emplace_back(shared_end);
  }

  CellMemory& cells_of(uint32_t rank) {
    cells.resize(shared.size());
    return cells[rank];
  }

  std::deque<SharedMemory> shared;  // by rank
  std::vector<CellMemory> cells;    // the same, once any is used
  Releases releases;
  ClusterSignals signals;
};

// What each lane of a warp gave the last collective that it came to.
struct CollectiveOperands {
  std::array<uint32_t, ir::kWarpSize> members;
  std::array<uint32_t, ir::kWarpSize> sources;
};

struct BlockState {
  BlockState(LaunchState& launch_state, std::shared_ptr<ClusterState> cluster_state,
             uint32_t block_number, const engine::Registers& block_registers);

  const KernelFacts& facts() const { return *launch.facts; }
  std::string thread_name(uint32_t thread) const { return launch.thread_name(number, thread); }
  uint32_t block_of_rank(uint32_t other) const { return number - rank + other; }
  // Names a lane's address uniquely in the launch.
  uint64_t location_of(const Visit& visit, uint32_t lane) const;

  template <class T>
  const T* lanes(uint32_t warp, ir::Value value) const {
    return static_cast<const T*>(registers.lanes(warp, value));
  }
  uint64_t value_of(uint32_t warp, ir::Value value, uint32_t lane) const;

  // Reports where each group of threads waits: "the threads of block 2 `what`".
  void report_waiting(Kind kind, std::span<const engine::Step> steps, const char* what,
                      const char* fix) const;

  LaunchState& launch;
  const std::shared_ptr<ClusterState> cluster;
  const uint32_t number;
  const uint32_t rank;
  const engine::Registers& registers;
  BlockOrder order;
  AsynchronousOrder asynchronous;
  std::vector<CollectiveOperands> collectives;  // by warp, once one has come to any
  // While a rule keeps a count here, before() comes for every instruction.
  uint32_t reasons_to_see_everything = 0;
};

}  // namespace softwarp::check
