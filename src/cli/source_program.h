// Compiles FILE.cu for the chosen GPU, and keeps the program until an input changes.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace softwarp::cli {

// The path of the program. Throws if it does not compile.
std::string program_from_source(const std::string& source, const Arguments& arguments);

// The words of --compile-flags, split as a shell does. No command is run.
std::vector<std::string> user_flags(const Arguments& arguments);

}  // namespace softwarp::cli
