#pragma once

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

namespace softwarp::compiler {

// The direct calls of a function, which may be null. The list stays valid while they are replaced.
inline llvm::SmallVector<llvm::CallBase*> calls_of(llvm::Function* function) {
  llvm::SmallVector<llvm::CallBase*> calls;
  if (function == nullptr) return calls;
  for (llvm::Use& use : function->uses()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call != nullptr && call->isCallee(&use)) calls.push_back(call);
  }
  return calls;
}

}  // namespace softwarp::compiler
