// The context that the runtime and libraries share on a device.
#pragma once

#include <mutex>

#include "device/context.h"

namespace softwarp::device {

class PrimaryContext {
 public:
  explicit PrimaryContext(Device& device) : context_(Context::create(device, true)) {}

  // The same object for the life of the process, active or not.
  Context& context() const { return context_; }
  Context& retain();
  void release();
  void reset();
  // Active, and retained once for the runtime.
  Context& for_runtime();

 private:
  Context& context_;
  std::mutex mutex_;
  int retained_ = 0;
  bool is_retained_by_runtime_ = false;
};

PrimaryContext& primary_of(const Device& device);

}  // namespace softwarp::device
