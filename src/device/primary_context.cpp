#include "device/primary_context.h"

#include <deque>
#include <utility>

namespace softwarp::device {

PrimaryContext& primary_of(const Device& device) {
  static auto* const all = [] {
    auto* made = new std::deque<PrimaryContext>;
    for (int ordinal = 0; ordinal < device_count(); ++ordinal)
      made->emplace_back(device_at(ordinal));
    return made;
  }();
  return (*all)[device.ordinal()];
}

Context& PrimaryContext::retain() {
  const std::lock_guard lock(mutex_);
  if (!context_.is_active()) context_.activate();
  ++retained_;
  return context_;
}

void PrimaryContext::release() {
  const std::lock_guard lock(mutex_);
  require(retained_ > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--retained_ > 0) return;
  is_retained_by_runtime_ = false;
  context_.destroy();
}

void PrimaryContext::reset() {
  const std::lock_guard lock(mutex_);
  context_.destroy();
}

Context& PrimaryContext::for_runtime() {
  const std::lock_guard lock(mutex_);
  if (!context_.is_active()) context_.activate();
  if (!std::exchange(is_retained_by_runtime_, true)) ++retained_;
  return context_;
}

}  // namespace softwarp::device
