// What the device reports about grids. A part of device/observer.h.
#pragma once

#include <memory>

#include "device/launch/kernel_launch.h"
#include "device/stream/observer.h"
#include "engine/launch.h"

namespace softwarp::device {

class LaunchObserver : public StreamObserver {
 public:
  // In an operation. The result, if any, watches the launch and is destroyed after it.
  virtual std::shared_ptr<engine::Observer> watch(Position, const KernelLaunch&,
                                                  const engine::Launch&) {
    return nullptr;
  }
  virtual void faulted(Position, const KernelLaunch&, const engine::Fault&) {}
};

inline LaunchObserver* launch_observer = nullptr;

}  // namespace softwarp::device
