// The order in which the slices of a warp's vectors go through a block's instructions.
#pragma once

#include <llvm/IR/Module.h>

namespace softwarp::engine::jit {

// A function with this attribute has many sums, each in a row, and keeps their order.
inline constexpr const char* kHasOrderedSums = "softwarp-has-ordered-sums";

// Registers it with LLVM, and gives the option that selects it.
const char* register_scheduler();

// Whether the slices of some block go side by side. LLVM's later scheduler would undo that.
bool has_long_chain(const llvm::Module& module);

// A load cannot pass a prefetch, so among loads they would keep all slices waiting in registers.
void gather_prefetches(llvm::Function& function);

}  // namespace softwarp::engine::jit
