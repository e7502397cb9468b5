// Checks what the passes and analyses rely on without looking.
#pragma once

#include <string>

#include "ir/ir.h"

namespace softwarp::ir {

// Why a kernel that passes verify() is not in execution order and loop-closed SSA form, or nothing.
std::string verify_ssa(const Kernel& kernel);

}  // namespace softwarp::ir
