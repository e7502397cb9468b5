// Precompiled forms of the prelude, kept in the user's cache.
#pragma once

#include <string>

#include "compiler/commands.h"

namespace softwarp::compiler {

// The whole command of a pass that reads the prelude as text.
Words plain_command(const Build& build, const ClangPass& pass);

// Flags that give a pass the prelude: precompiled, which is done now if need be, or plain if there
// is no cache. `renew` discards what the cache holds for this pass.
Words prelude_flags(const Build& build, const ClangPass& pass, bool renew);

std::string short_hash(std::string_view text);

}  // namespace softwarp::compiler
