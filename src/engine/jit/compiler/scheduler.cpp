// A warp's value takes several registers. Mostly it is best to end one slice before the next
// starts, which spills least. But the CPU looks only some dozen instructions ahead, so in a long
// chain, such as a polynomial, it would wait for each result in turn. There the slices go side by
// side.
#include "engine/jit/compiler/scheduler.h"

#include <llvm/CodeGen/FunctionLoweringInfo.h>
#include <llvm/CodeGen/SchedulerRegistry.h>
#include <llvm/CodeGen/SelectionDAGISel.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <vector>

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kLongChain = 8;

bool is_arithmetic(const llvm::Instruction& in) {
  return in.getType()->isVectorTy() && in.getType()->isFPOrFPVectorTy() &&
         llvm::isa<llvm::BinaryOperator, llvm::CallInst>(in);
}

bool is_long_chain(const llvm::BasicBlock& block) {
  llvm::DenseMap<const llvm::Value*, uint32_t> depths;
  for (const llvm::Instruction& in : block) {
    uint32_t depth = 0;
    for (const llvm::Value* operand : in.operands())
      depth = std::max(depth, depths.lookup(operand));
    if (is_arithmetic(in) && ++depth == kLongChain) return true;
    depths[&in] = depth;
  }
  return false;
}

llvm::ScheduleDAGSDNodes* choose_scheduler(llvm::SelectionDAGISel* selector,
                                           llvm::CodeGenOptLevel level) {
  const llvm::BasicBlock* block = selector->FuncInfo->MBB->getBasicBlock();
  if (selector->MF->getFunction().hasFnAttribute(kHasOrderedSums))
    return llvm::createSourceListDAGScheduler(selector, level);
  return block && is_long_chain(*block) ? llvm::createILPListDAGScheduler(selector, level)
                                        : llvm::createBURRListDAGScheduler(selector, level);
}

}  // namespace

const char* register_scheduler() {
  static const llvm::RegisterScheduler kEntry("slices", "", choose_scheduler);
  return "-pre-RA-sched=slices";
}

bool has_long_chain(const llvm::Module& module) {
  return std::ranges::any_of(module, [](const llvm::Function& function) {
    return function.hasFnAttribute(kHasOrderedSums) || std::ranges::any_of(function, is_long_chain);
  });
}

void gather_prefetches(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    std::vector<llvm::Instruction*> prefetches;
    for (llvm::Instruction& in : block)
      if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&in);
          call && call->getIntrinsicID() == llvm::Intrinsic::prefetch)
        prefetches.push_back(&in);
    llvm::Instruction* end = block.getTerminatingMustTailCall();
    if (!end) end = block.getTerminator();
    for (llvm::Instruction* in : prefetches) in->moveBefore(end->getIterator());
  }
}

}  // namespace softwarp::engine::jit
