// The kernels and variables that a program's constructors have registered with the runtime.
#pragma once

#include <memory>

#include "device/module/module.h"

namespace softwarp::api {

// Null if no kernel has this host function.
std::shared_ptr<device::Kernel> registered_kernel(const void* host_function);
// Null if the kernel was not registered.
const void* host_function_of(const void* kernel);

}  // namespace softwarp::api
