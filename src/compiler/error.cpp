#include "compiler/error.h"

#include <fmt/core.h>

namespace softwarp::compiler {

void warn(std::string_view text) { fmt::print(stderr, "softwarp-nvcc warning : {}\n", text); }

}  // namespace softwarp::compiler
