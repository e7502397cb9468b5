// Follows interpreted blocks one instruction after another, beside the launch's observer.
#pragma once

#include <cstdint>

#include "engine/observer.h"

namespace softwarp::engine {

class Block;

// Unlike an observer it gets the block itself, and may throw a Fault to end the turn.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual void before(Block& block, const Step& step) = 0;
  virtual void access(Block& block, const Step& step, const Access& access) = 0;
  // This thread is about to end the launch.
  virtual void faulting(uint32_t /*warp*/, uint32_t /*lane*/) {}
};

}  // namespace softwarp::engine
