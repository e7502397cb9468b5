// One warp's access to one piece of memory, as the rules see it.
#pragma once

#include <cstdint>

#include "check/kernel/object.h"
#include "engine/observer.h"

namespace softwarp::check {

struct Visit {
  const engine::Step& step;
  ir::Space space;  // never Generic or Cluster
  engine::AccessKind kind;
  uint32_t size;
  uint32_t mask;
  const uint64_t* addresses;
  const Object* object = nullptr;  // in global memory
  uint32_t rank = 0;               // of the block that has the shared memory

  uint32_t thread(uint32_t lane) const { return step.warp * ir::kWarpSize + lane; }
};

}  // namespace softwarp::check
