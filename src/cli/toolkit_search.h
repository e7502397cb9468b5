// Finds the CUDA toolkits on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arch/target.h"

namespace softwarp::cli {

// Each nvcc once: the one on PATH, and then those of toolkit_folders().
std::vector<std::string> find_nvccs();

// Runs the program. Empty if it does not answer as nvcc does.
std::optional<arch::Version> nvcc_version(const std::string& nvcc);

}  // namespace softwarp::cli
