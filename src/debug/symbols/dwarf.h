// The only part of the debugger that knows libdw.
#pragma once

#include <span>

#include "debug/symbols/module_symbols.h"
#include "debug/symbols/sections.h"

namespace softwarp::debug {

// Adds scopes, variables and types. What it cannot read is left out.
void read_dwarf(const Sections& sections, std::span<FunctionSymbols* const> functions,
                ModuleSymbols& module, Types& types);

}  // namespace softwarp::debug
