#pragma once

#include <stdexcept>
#include <string_view>

namespace softwarp::compiler {

// A fault in what the user asked for. Its text is shown as it is.
using Error = std::runtime_error;

// A tool has failed and has already said why.
struct ToolFailed {
  int status;
};

void warn(std::string_view text);

}  // namespace softwarp::compiler
