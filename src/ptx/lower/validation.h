// Finds invalid instructions when a module loads.
#pragma once

#include "ptx/module.h"

namespace softwarp::ptx::lower {

// Lowers one instruction of each form and discards the result, so that the rules of an instruction
// are written once. Throws Error.
void validate(const Module& module);

}  // namespace softwarp::ptx::lower
