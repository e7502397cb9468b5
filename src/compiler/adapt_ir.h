// Gives clang's unoptimised IR the meaning that nvcc gives the same source.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::compiler {

// Marks managed variables, applies __maxnreg__ and __cluster_dims__, relaxes the classic atomics,
// and hides from other files what they cannot use.
std::string adapt_device_ir(std::string_view ir, bool relocatable);

// Names each kernel's host function as nvcc does, and reaches managed variables through pointers.
std::string adapt_host_ir(std::string_view ir);

}  // namespace softwarp::compiler
