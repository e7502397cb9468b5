#include "compiler/passes/ir/unrolling.h"

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/IntrinsicInst.h>

namespace softwarp::compiler {
namespace {

using namespace llvm;

constexpr unsigned kFewestOfWide = 6;  // as in the smallest product, of doubles
constexpr uint64_t kMostWhenUnrolled = 32768;

// The operands and results of a wide intrinsic, and 0 for any other instruction.
unsigned wide_registers(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  if (call == nullptr) return 0;
  const Type* type = call->getType();
  const unsigned count = call->arg_size() + (type->isStructTy() ? type->getStructNumElements() : 1);
  return count >= kFewestOfWide ? count : 0;
}

}  // namespace

PreservedAnalyses KeepWideLoops::run(Loop& loop, LoopAnalysisManager&,
                                     LoopStandardAnalysisResults& analyses, LPMUpdater&) const {
  uint64_t registers = 0;
  for (const BasicBlock* block : loop.blocks())
    for (const Instruction& instruction : *block) registers += wide_registers(instruction);
  if (registers * analyses.SE.getSmallConstantTripCount(&loop) > kMostWhenUnrolled)
    loop.setLoopAlreadyUnrolled();
  return PreservedAnalyses::all();
}

}  // namespace softwarp::compiler
