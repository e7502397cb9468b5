// ptxas fuses a plain mul with the add or sub that uses it.
#pragma once

#include <cstdint>

#include "ir/ir.h"

namespace softwarp::ptx::lower {

// In Instruction::flags, until contract_multiplies clears it: the PTX has no rounding modifier.
inline constexpr uint8_t kMayContract = 0x80;

// Runs once on each lowered kernel, whose blocks are in no particular order.
void contract_multiplies(ir::Kernel& kernel);

}  // namespace softwarp::ptx::lower
