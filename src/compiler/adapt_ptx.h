#pragma once

#include <string>

namespace softwarp::compiler {

// Rewrites, in place, what llc writes and ptxas refuses: a quote in the name of a source file.
void adapt_ptx_file(const std::string& path);

}  // namespace softwarp::compiler
