// Decides which lanes of a block run next, and lets those that wait for each other go on.
#pragma once

#include <array>
#include <cstdint>

#include "engine/block_state.h"
#include "engine/schedule/barriers.h"
#include "engine/schedule/executor.h"
#include "engine/schedule/warp.h"

namespace softwarp::engine {

class Block;
class Grid;

// Warps take turns in rounds. In its turn a warp runs until each of its paths waits, or until it
// has polled for a while.
class WarpScheduler {
 public:
  explicit WarpScheduler(Block& block) : block_(block) {}

  void configure(Grid& grid, Executor& executor);
  void start_block();
  // Runs until the block has ended, and says so, or until it seems to wait for other blocks.
  bool take_turn();
  // Empty before the block's first turn. The path that is running may have gone further.
  std::span<const Warp> warps() const { return {warps_.data(), has_paths_ ? warp_count_ : 0}; }

 private:
  // What came of a warp's turn.
  enum class Turn : uint8_t { Idle, Ran, Polled };
  // What a path's stop means for its warp's turn.
  enum class Next : uint8_t { SamePath, AnyPath, PathWaits, OtherWarps };

  void make_paths();
  bool has_lanes_standing_by() const;
  bool run_round();
  Turn run_warp(Warp& warp);
  Next follow(Warp& warp, Path& path, Stop stop);
  Next pass_yield(Warp& warp, Path& path);
  Next shuffle(Warp& warp, Path& path);
  void check_in(uint32_t warp, const Path& path) const;

  bool settle_collectives(Warp& warp, bool is_lenient);
  void wait_at_barrier(Warp& warp, Path& path);
  void settle_arrival(Warp& warp);
  void settle_barrier(uint32_t number);
  void release(Warp& warp, uint32_t votes);
  void exit(Warp& warp, Path& path);

  void resolve_standstill();
  Step step_of(const Warp& warp, const Path& path) const;

  Block& block_;
  Grid* grid_ = nullptr;
  Executor* executor_ = nullptr;
  uint32_t warp_count_ = 0;
  uint32_t last_warp_lanes_ = 0;
  bool is_lock_step_ = false;

  uint32_t living_ = 0;      // a bit for each warp
  bool has_paths_ = false;   // not yet, while an engine runs the block by itself
  bool has_polled_ = false;  // in the last round
  std::array<Warp, kMaxWarps> warps_;
  Barriers barriers_;
};

}  // namespace softwarp::engine
