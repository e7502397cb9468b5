// Making breakpoints, for the commands and for an editor.
#pragma once

#include <string>

#include "debug/commands/console.h"

namespace softwarp::debug {

// Throws Error if the spot or the condition is sure to be wrong. If no code is known there yet,
// the breakpoint has no `place` and no `function`.
Breakpoint make_breakpoint(Console& console, const Spot& spot, const std::string& condition);

}  // namespace softwarp::debug
