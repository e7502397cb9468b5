// The debugger behind an editor.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "debug/session/session.h"

namespace softwarp::debug {

// What an editor's launch request adds to the command line.
struct LaunchRequest {
  std::string program;  // may be empty
  std::optional<std::vector<std::string>> arguments;
  std::map<std::string, std::string> options;  // by their names there: "--gpu"
};

// Speaks the Debug Adapter Protocol on standard input and output, until the editor leaves.
int run_adapter(const std::function<Setup(const LaunchRequest&)>& make_setup);

}  // namespace softwarp::debug
