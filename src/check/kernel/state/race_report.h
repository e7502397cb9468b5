// The finding for two accesses of one launch that nothing orders, and what would order them.
#pragma once

#include <cstdint>

#include "check/kernel/state/launch_state.h"

namespace softwarp::check {

struct Race {
  struct Side {
    Actor actor;
    uint32_t block, thread;
    const Site& site;
    ir::AccessKind kind;
  };

  Side earlier, later;
  ir::Space space;
  uint64_t address;
  const Object* object;
  bool lacks_acquire;  // a fence in the later thread would order them
};

void report_race(LaunchState& launch, const Race& race);

}  // namespace softwarp::check
