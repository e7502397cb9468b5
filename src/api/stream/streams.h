#pragma once

#include <memory>

#include "api/objects/objects.h"

namespace softwarp::api {

// The nearest that the device has.
int clamp_priority(const device::Device& device, int priority);
// As cuStreamCreateWithPriority.
CUstream add_stream(device::Context& owner, std::shared_ptr<device::GreenContext> green,
                    unsigned flags, int priority);

}  // namespace softwarp::api
