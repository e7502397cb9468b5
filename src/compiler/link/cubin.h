#pragma once

#include <string>
#include <string_view>

#include "arch/target.h"
#include "compiler/text.h"

namespace softwarp::compiler {

// The cubin with sections that hold the PTX it was made from. A GPU's driver ignores them.
std::string with_kept_ptx(std::string cubin, const Words& modules);

// A cubin without machine code, for a target that ptxas cannot make.
std::string empty_cubin(arch::Target target);

// Does it need a symbol of another file whose name starts so?
bool imports_symbol(const std::string& cubin, std::string_view prefix);

}  // namespace softwarp::compiler
