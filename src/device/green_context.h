// A green context: the primary context, seen with a part of the GPU's multiprocessors.
#pragma once

#include <atomic>
#include <cstdint>

#include "device/context.h"

namespace softwarp::device {

// Its kernels run on all cores like any other's. The count bounds its cooperative launches.
struct GreenContext {
  Context& primary;
  const uint32_t sms;
  const uint64_t id = Context::new_id();
  std::atomic<bool> is_destroyed{false};
};

}  // namespace softwarp::device
