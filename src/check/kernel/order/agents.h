// The numbers by which a launch's clocks know its threads. In a clock's tree, the levels are lane,
// warp, Actor, and then the block.
#pragma once

#include <cstdint>

#include "check/kernel/memory/shadow.h"
#include "check/vector_clock.h"

namespace softwarp::check {

inline constexpr uint32_t kWarpLevel = 1, kBlockLevel = 2;

constexpr uint64_t agent_of(uint32_t block, Actor actor, uint32_t thread) {
  return uint64_t{block} << 15 | uint64_t{static_cast<uint8_t>(actor)} << 10 | thread;
}

// Stands for a thread's acquires, or for its relaxed reads. See ReleaseGraph.
constexpr uint64_t reader_of(uint32_t block, bool is_acquire, uint32_t thread) {
  return agent_of(block, Actor::Thread, thread) | (is_acquire ? 29 : 30) << 10;
}

// A clock's time for this one is the epoch that it follows.
inline constexpr uint64_t kEpochAgent = 31 << 10;

// An access, or another event in a block.
struct Action {
  uint32_t block;
  Actor actor;
  uint32_t thread;
  uint32_t time;
  bool is_read = false;

  bool is_in(const VectorClock& clock) const {
    return time < clock.time_of(agent_of(block, actor, thread));
  }
};

}  // namespace softwarp::check
