// A green context: the primary context, seen with a part of the GPU's multiprocessors.
#pragma once

#include <atomic>
#include <cstdint>

#include "device/base/context_state.h"

namespace softwarp::device {

// Its kernels run on all cores like any other's. The count bounds its cooperative launches.
struct GreenContext {
  Device& device;
  const uint32_t sms;
  const uint64_t id = ContextState::new_id();
  std::atomic<bool> is_destroyed{false};
};

}  // namespace softwarp::device
