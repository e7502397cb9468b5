#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/passes/ir/calls.h"
#include "compiler/passes/ir/passes.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

// The toolkit writes atomicAdd and its kin in terms of static functions such as __iAtomicAdd.
bool is_classic_atomic(StringRef symbol) {
  unsigned length = 0;
  if (!symbol.consume_front("_ZL") || symbol.consumeInteger(10, length)) return false;
  return symbol.starts_with("__") && symbol.take_front(length).contains("Atomic");
}

// Can this make other threads' stores visible? A call of a defined function is judged by its body.
bool synchronizes(const Instruction& instruction) {
  if (instruction.isAtomic() || instruction.isVolatile()) return true;
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr || call->onlyReadsMemory() || call->onlyAccessesInaccessibleMemOrArgMem())
    return false;
  const Function* callee = call->getCalledFunction();
  return callee == nullptr || callee->isDeclaration();
}

DenseSet<Function*> functions_that_synchronize(Module& module) {
  DenseSet<Function*> found;
  SmallVector<Function*> pending;
  for (Function& function : module) {
    if (any_of(instructions(function), synchronizes)) pending.push_back(&function);
  }
  while (!pending.empty()) {
    Function* function = pending.pop_back_val();
    if (!found.insert(function).second) continue;
    for (CallBase* call : calls_of(function)) pending.push_back(call->getFunction());
  }
  return found;
}

// An empty asm statement that takes the pointer. It touches no memory, so the parameter can still
// prove to be read-only. It is not known to return, so it stays; its result makes it a capture.
void let_escape(Argument& pointer) {
  auto* type =
      FunctionType::get(Type::getInt32Ty(pointer.getContext()), {pointer.getType()}, false);
  CallInst* call =
      CallInst::Create(InlineAsm::get(type, "", "=r,l", /*hasSideEffects=*/true), {&pointer}, "",
                       pointer.getParent()->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
}

}  // namespace

void relax_classic_atomics(Module& module) {
  constexpr AtomicOrdering kRelaxed = AtomicOrdering::Monotonic;
  const SyncScope::ID device = module.getContext().getOrInsertSyncScopeID("device");
  for (Function& function : module) {
    if (!is_classic_atomic(function.getName())) continue;
    for (Instruction& instruction : instructions(function)) {
      if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
        update->setOrdering(kRelaxed);
        update->setSyncScopeID(device);
      } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
        exchange->setSuccessOrdering(kRelaxed);
        exchange->setFailureOrdering(kRelaxed);
        exchange->setSyncScopeID(device);
      }
    }
  }
}

// LLVM takes a noalias pointer for one that nobody else has, so that no barrier can change its
// data. In CUDA every thread has it. A kernel's pointer is made to escape, which tells LLVM so and
// keeps it apart from the other parameters. A device function's may be the address of the caller's
// local array, which must not escape if it is to stay in registers; that one only loses the
// attribute.
void share_restricted_pointers(Module& module) {
  for (Function* function : functions_that_synchronize(module)) {
    for (Argument& parameter : function->args()) {
      if (!parameter.hasNoAliasAttr() || parameter.hasPointeeInMemoryValueAttr()) continue;
      if (function->getCallingConv() == CallingConv::PTX_Kernel) {
        let_escape(parameter);
      } else {
        parameter.removeAttr(Attribute::NoAlias);
      }
    }
  }
}

}  // namespace softwarp::compiler
