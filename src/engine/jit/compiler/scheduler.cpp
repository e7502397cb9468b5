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

#include "ir/ir.h"

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kLongChain = 8;

enum class Order : uint8_t {
  BySlices,
  AsWritten,
  WhileRegistersLast,  // side by side; all slices of f64 would take too many
};

bool is_arithmetic(const llvm::Instruction& in) {
  return in.getType()->isVectorTy() && in.getType()->isFPOrFPVectorTy() &&
         llvm::isa<llvm::BinaryOperator, llvm::CallInst>(in);
}

// Where several chains take turns, one slice keeps the CPU busy already.
Order order_for(const llvm::BasicBlock& block) {
  if (block.getParent()->hasFnAttribute(kHasOrderedSums)) return Order::AsWritten;
  // Time counts lanes, since arithmetic on f64 comes in slices.
  struct Ready {
    uint32_t depth = 0, time = 0;
  };
  llvm::DenseMap<const llvm::Value*, Ready> results;
  uint32_t longest = 0, now = 0, waiting = 0, wide = 0;
  for (const llvm::Instruction& in : block) {
    Ready ready;
    for (const llvm::Value* operand : in.operands()) {
      const auto [depth, time] = results.lookup(operand);
      ready = {std::max(ready.depth, depth), std::max(ready.time, time)};
    }
    if (is_arithmetic(in)) {
      const uint32_t lanes = llvm::cast<llvm::FixedVectorType>(in.getType())->getNumElements();
      if (ready.depth > 0 && now - ready.time <= ir::kWarpSize) waiting += lanes;
      if (in.getType()->getScalarType()->isDoubleTy()) wide += lanes;
      now += lanes;
      ready = {ready.depth + 1, now};
    }
    longest = std::max(longest, ready.depth);
    results[&in] = ready;
  }
  if (longest < kLongChain || 2 * waiting < now) return Order::BySlices;
  return 2 * wide > now ? Order::WhileRegistersLast : Order::AsWritten;
}

llvm::ScheduleDAGSDNodes* choose_scheduler(llvm::SelectionDAGISel* selector,
                                           llvm::CodeGenOptLevel level) {
  const llvm::BasicBlock* block = selector->FuncInfo->MBB->getBasicBlock();
  const Order order = block ? order_for(*block) : Order::BySlices;
  if (order == Order::BySlices) return llvm::createBURRListDAGScheduler(selector, level);
  return order == Order::AsWritten ? llvm::createSourceListDAGScheduler(selector, level)
                                   : llvm::createILPListDAGScheduler(selector, level);
}

}  // namespace

const char* register_scheduler() {
  static const llvm::RegisterScheduler kEntry("slices", "", choose_scheduler);
  return "-pre-RA-sched=slices";
}

bool has_long_chain(const llvm::Module& module) {
  for (const llvm::Function& function : module)
    for (const llvm::BasicBlock& block : function)
      if (order_for(block) != Order::BySlices) return true;
  return false;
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
