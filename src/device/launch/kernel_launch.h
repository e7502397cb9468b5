// The body of the operation that launches a kernel.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "device/stream/operation.h"
#include "engine/launch.h"

namespace softwarp::device {

class Function;

struct LaunchShape {
  engine::Dim3 grid, block;
  engine::Dim3 cluster{0, 0, 0};  // zeros: none asked for
  uint32_t dynamic_shared_size = 0;
  bool is_cooperative = false;
};

// Made by make_launch (device/launch/launch.h).
struct KernelLaunch {
  static constexpr auto kKind = OperationKind::Kernel;
  void declare(Operation& operation) const;
  // Runs the grid, and all that it launches, on this thread and the engine's.
  void operator()(const Execution& run) const;

  std::shared_ptr<Function> function;
  LaunchShape shape;
  std::vector<std::byte> parameters;
  // The attributes that change nothing here, for a graph's node to give back.
  std::map<int, CUlaunchAttributeValue> hints;
};

}  // namespace softwarp::device
