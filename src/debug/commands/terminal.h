// The debugger at a terminal, or on a script.
#pragma once

#include <string>
#include <vector>

#include "debug/session/session.h"

namespace softwarp::debug {

// Runs `commands`, and then, unless `is_batch`, those on standard input. Gives the exit status.
int run_terminal(Setup setup, const std::vector<std::string>& commands, bool is_batch);

}  // namespace softwarp::debug
