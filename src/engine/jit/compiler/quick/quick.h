// The quick tier: a back end of our own for the LLVM IR that the emitter writes for AVX2. It goes
// over the code a few times, where LLVM's instruction selection alone goes over it for each step of
// splitting 32 lanes into the CPU's vectors.
#pragma once

#include <llvm/IR/Module.h>

#include "engine/jit/compiler/object.h"
#include "engine/jit/compiler/quick/machine.h"

namespace softwarp::engine::jit::quick {

// Rewrites the operations that AVX2 lacks in terms of those that it has.
void expand_operations(llvm::Function& function);

// Throws for an instruction that the emitter is not known to write.
Function select_instructions(llvm::Function& function);

// Gives the registers their places, and appends the machine code.
void allocate_and_encode(Function function, const std::string& name, Object& object);

}  // namespace softwarp::engine::jit::quick
