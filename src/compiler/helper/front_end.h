// Clang's front end, with the passes over tokens and the AST that make it read nvcc's dialect.
#pragma once

#include "compiler/helper/settings.h"

namespace clang {
class CompilerInstance;
}

namespace softwarp::compiler {

// Does what the instance's arguments ask for: preprocesses, precompiles the prelude, or compiles to
// PTX or to an object file. Returns false after reporting errors.
bool run_front_end(clang::CompilerInstance& compiler, const Settings& settings);

}  // namespace softwarp::compiler
