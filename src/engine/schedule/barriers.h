// Counts who has come to the barriers of a block, and to that of a cluster.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/block_state.h"
#include "engine/observer.h"
#include "ir/barriers.h"

namespace softwarp::engine {

// Sets of warps and of barriers are masks, with a bit for each.
class Barriers {
 public:
  struct Barrier {
    uint32_t waiting = 0;   // warps
    uint32_t arrivals = 0;  // of warps, whether they wait or not
    uint32_t threads = 0;   // that it expects; 0 for all
    uint32_t votes = 0;
    std::vector<Step> steps;  // of those that have come, if an observer wants them
  };

  void start_block(uint32_t warp_count);
  // Those that the block has named so far.
  uint32_t used() const { return used_; }
  // Whether no warp waits, or has arrived at the barrier that all of them use.
  bool are_idle() const { return waiting_ == 0 && barriers_[0].arrivals == 0; }

  // Some lanes come. Their warp arrives once all its living lanes have.
  void vote(uint32_t number, uint32_t threads, uint32_t votes) {
    used_ |= 1U << number;
    barriers_[number].threads = threads;
    barriers_[number].votes += votes;
  }
  void arrive(uint32_t number, uint32_t warp, bool waits) {
    ++barriers_[number].arrivals;
    barriers_[number].waiting |= uint32_t{waits} << warp;
    waiting_ |= uint32_t{waits} << warp;
  }
  void record(uint32_t number, const Step& step) { barriers_[number].steps.push_back(step); }

  // The barrier, if all have come. The caller releases its warps, and then resets it.
  const Barrier* complete(uint32_t number, uint32_t living) const;
  void reset(uint32_t number);

 private:
  static_assert(ir::kBarriers <= 32);
  std::array<Barrier, ir::kBarriers> barriers_;
  uint32_t used_ = 0;
  uint32_t waiting_ = 0;
  uint32_t warp_count_ = 0;
};

// Threads arrive one by one, and poll for the end of the phase.
class ClusterBarrier {
 public:
  // `blocks` by rank. They say which lanes are alive.
  void configure(std::span<const BlockState* const> blocks, uint32_t warp_count);
  void start_cluster() {
    if (has_arrivals_) end_phase();
  }

  void arrive(uint32_t rank, uint32_t warp, uint32_t lanes);
  // Those of the lanes whose last arrival's phase has ended.
  uint32_t passed(uint32_t rank, uint32_t warp, uint32_t lanes);
  // Ends the phase if every living thread has arrived.
  void settle();

 private:
  void end_phase();

  std::span<const BlockState* const> blocks_;
  std::vector<uint32_t> arrived_;  // the lanes of each warp of each block
  uint32_t warp_count_ = 0;
  bool has_arrivals_ = false;
};

}  // namespace softwarp::engine
