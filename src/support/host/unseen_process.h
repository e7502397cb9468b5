// Runs a tool from inside the user's program, whose wait() and SIGCHLD handler never learn of it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softwarp::host {

// Returns what it wrote to standard output and standard error, once it has ended. command[0] is a
// path, and `environment` is all that it gets. If the program ends first, the tool goes on.
std::string run_unseen(std::vector<std::string> command, std::vector<std::string> environment,
                       std::string_view input);

}  // namespace softwarp::host
