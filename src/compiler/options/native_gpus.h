#pragma once

#include <vector>

#include "arch/target.h"

namespace softwarp::compiler {

// What -arch=native means: the GPU that SOFTWARP_GPU names, or else those that the driver shows.
std::vector<arch::Capability> native_capabilities();

}  // namespace softwarp::compiler
