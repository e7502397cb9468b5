// What a debugger needs beyond an observer's facts: to hold work up, and to run the grids itself.
#pragma once

#include <optional>

#include "device/stream/operation.h"
#include "engine/launch.h"

namespace softwarp::device {

class Kernel;

// Called on the threads that do the work. It may keep them waiting for as long as it likes.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  virtual void work_began(const Operation&) = 0;
  virtual void work_ended(const Operation&) = 0;
  // In place of engine::run.
  virtual std::optional<engine::Fault> run(Kernel& kernel, const engine::Launch& launch) = 0;
};

// Set before the first call, and never destroyed.
inline Supervisor* supervisor = nullptr;

}  // namespace softwarp::device
