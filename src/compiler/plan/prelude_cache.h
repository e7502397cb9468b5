// Precompiled forms of the prelude, kept in the user's cache.
#pragma once

#include "compiler/plan/commands.h"

namespace softwarp::compiler {

// The command of a pass that reads the prelude as text, which is enough for preprocessing.
Words plain_command(const Build& build, const ClangPass& pass);

// Precompiles the prelude first, unless the cache has it whole and current. Throws ToolFailed.
void run_with_precompiled_prelude(const Build& build, const ClangPass& pass);

}  // namespace softwarp::compiler
