// The order in which the slices of a warp's vectors go through a block's instructions.
#pragma once

namespace softwarp::engine::jit {

// Registers it with LLVM, and gives the option that selects it.
const char* register_scheduler();

}  // namespace softwarp::engine::jit
