// Compiles FILE.cu for the chosen GPU, and keeps the program until an input changes.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace softwarp::cli {

// The path of the program. Throws if it does not compile.
std::string program_from_source(const std::string& source, const Arguments& arguments,
                                const std::vector<std::string>& extra_flags);

}  // namespace softwarp::cli
