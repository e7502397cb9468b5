// One warp's access to one piece of memory, as the rules see it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "check/kernel/code/facts.h"
#include "check/kernel/memory/contents.h"
#include "check/kernel/memory/object.h"
#include "engine/observer.h"

namespace softwarp::check {

struct Visit {
  const engine::Step& step;
  const Site& site;
  ir::Space space;  // never Generic or Cluster
  engine::AccessKind kind;
  uint32_t size;
  uint32_t mask;
  const uint64_t* addresses;
  uint8_t operand;  // that the addresses come from, or ir::kNoOperand
  Provenance provenance;
  bool is_stray = false;           // one lane, whose global access is not wholly in a living object
  const Object* object = nullptr;  // in global memory
  uint32_t rank = 0;               // of the block that has the shared memory

  // Known once the access has been screened.
  Shadow* shadow = nullptr;  // not in local memory
  Contents contents;
  Actor actor = Actor::Thread;
  bool is_strong = false;  // it does not race with its like

  // These hold every lane's access, also after `mask` has lost lanes.
  uint64_t lowest = 0, extent = 0;
  uint64_t address_bits = 0;  // that any lane has set

  void measure() {
    const uint64_t first = addresses[*engine::Lanes(mask)];
    // As differences, which are signed, because AVX2 compares only those.
    int64_t least = 0;
    int64_t most = 0;
    uint64_t bits = 0;
    const auto add = [&](uint32_t lane) {
      least = std::min(least, static_cast<int64_t>(addresses[lane] - first));
      most = std::max(most, static_cast<int64_t>(addresses[lane] - first));
      bits |= addresses[lane];
    };
    if (mask == ir::kAllLanes) {
      for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) add(lane);
    } else {
      for (const uint32_t lane : engine::Lanes(mask)) add(lane);
    }
    lowest = first + least;
    extent = std::min(static_cast<uint64_t>(most) - least, uint64_t{1} << 62) + size;
    address_bits = bits;
  }
  bool is_inside(const Object& outer) const { return outer.holds(lowest, extent); }
  uint32_t thread(uint32_t lane) const { return step.warp * ir::kWarpSize + lane; }
  // The thread that the actor belongs to.
  uint32_t agent(uint32_t lane) const {
    return actor == Actor::Product ? step.warp / 4 * 4 * ir::kWarpSize : thread(lane);
  }
  // In `contents`.
  uint64_t position(uint32_t lane) const {
    return addresses[lane] + contents.thread_stride * thread(lane);
  }
};

}  // namespace softwarp::check
