// Bounds #pragma unroll for loops of matrix instructions.
#pragma once

#include <llvm/Transforms/Scalar/LoopPassManager.h>

namespace softwarp::compiler {

// To LLVM an intrinsic is one instruction, though a matrix product names dozens of registers and
// ptxas's time follows those. A loop that would have too many of them stays rolled, as with nvcc.
// Runs before LLVM unrolls a loop, and after it has unrolled those within.
struct KeepWideLoops : llvm::PassInfoMixin<KeepWideLoops> {
  llvm::PreservedAnalyses run(llvm::Loop& loop, llvm::LoopAnalysisManager&,
                              llvm::LoopStandardAnalysisResults& analyses, llvm::LPMUpdater&) const;
};

}  // namespace softwarp::compiler
