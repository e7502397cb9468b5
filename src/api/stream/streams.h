#pragma once

#include <memory>

#include "api/objects/objects.h"

namespace softwarp::api {

// As cuStreamCreateWithPriority.
CUstream add_stream(device::Context& owner, std::shared_ptr<device::GreenContext> green,
                    unsigned flags, int priority);

}  // namespace softwarp::api
