// The body of the operation that launches a kernel.
#pragma once

#include <cuda.h>

#include <map>

#include "device/module/grid.h"
#include "device/stream/operation.h"

namespace softwarp::device {

struct KernelLaunch : Grid {
  static constexpr auto kKind = OperationKind::Kernel;
  void declare(Operation& operation) const;
  // Runs the grid, and all that it launches, on this thread and the engine's.
  void operator()(const Execution& run) const;

  // The attributes that change nothing here, for a graph's node to give back.
  std::map<int, CUlaunchAttributeValue> hints;
};

}  // namespace softwarp::device
