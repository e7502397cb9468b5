// Makes NVRTC and nvJitLink keep the PTX in the cubins that they write.
#pragma once

#include <link.h>

namespace softwarp::shim {

// Wraps the function of this copy of either library that takes options, so that it gets -lineinfo.
void add_line_information(const link_map& object, const char* path);

}  // namespace softwarp::shim
