// The variables that put a program, and its children, on the virtual GPU.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "support/environment.h"

namespace softwarp::cli {

// Changes this process's own variables, so that compilers that it starts get them too.
void expose_packaged_toolkit();

// "NAME=value" for each variable to set. Throws if a launch option has a bad value. `preload`
// names one more library of ours to load into the program.
std::vector<std::string> program_environment(const Arguments& arguments,
                                             const std::string& preload);

}  // namespace softwarp::cli
