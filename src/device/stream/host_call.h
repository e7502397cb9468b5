// Functions of the program's that run in a stream's order. They may not call CUDA.
#pragma once

#include <cuda.h>

#include "device/stream/operation.h"

namespace softwarp::device {

struct HostCall {
  static constexpr auto kKind = OperationKind::HostCall;
  void declare(Operation& operation) const { operation.may_wait = true; }
  void operator()(const Execution& run) const;

  CUhostFn function = nullptr;
  void* data = nullptr;
};

// The older form, which is told of a fault instead of being skipped.
struct Callback {
  static constexpr auto kKind = OperationKind::Callback;
  void operator()(const Execution& run) const;

  CUstreamCallback function = nullptr;
  CUstream stream = nullptr;
  void* data = nullptr;
};

}  // namespace softwarp::device
