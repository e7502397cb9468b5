#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <string>

#include "compiler/passes/ir/passes.h"
#include "support/source_names.h"

namespace softwarp::compiler {

using namespace llvm;

void name_callers_of_headers(Module& module) {
  DenseMap<const DIFile*, bool> headers;
  const auto is_in_header = [&](const DILocation& at) {
    const auto [known, is_new] = headers.try_emplace(at.getFile());
    if (is_new) {
      const StringRef name = at.getFilename();
      const std::string folder = name.starts_with("/") ? "" : at.getDirectory().str() + "/";
      known->second = is_system_source(folder + name.str());
    }
    return known->second;
  };
  for (Function& function : module) {
    const DISubprogram* program = function.getSubprogram();
    if (program == nullptr || !program->getUnit()->isDebugDirectivesOnly()) continue;
    for (Instruction& instruction : instructions(function)) {
      const DILocation* at = instruction.getDebugLoc().get();
      while (at != nullptr && is_in_header(*at)) at = at->getInlinedAt();
      if (at != nullptr) instruction.setDebugLoc(at);
    }
  }
}

}  // namespace softwarp::compiler
