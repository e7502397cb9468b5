// Where a breakpoint goes in the code of a function.
#pragma once

#include <string>
#include <vector>

#include "debug/symbols/module_symbols.h"

namespace softwarp::debug {

// A line of a file, or else a function.
struct Spot {
  std::string file;
  uint32_t line = 0;
  std::string function;

  std::string text() const { return line != 0 ? file + ":" + std::to_string(line) : function; }
};

// A line without code stands for the next one that has some, within the same function of the
// source.
std::vector<uint32_t> positions_of(const Spot& spot, const ModuleSymbols& module,
                                   const FunctionSymbols& function);

}  // namespace softwarp::debug
