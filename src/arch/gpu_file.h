// Reads a user's description of a GPU.
#pragma once

#include <string>

#include "arch/table.h"

namespace softwarp::arch {

bool names_gpu_file(std::string_view name);

// The keys of the file's JSON object, as cells. Throws std::runtime_error.
Row read_gpu_file(const std::string& path);

}  // namespace softwarp::arch
