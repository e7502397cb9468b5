#include "check/kernel/code/ssa_code.h"

#include <utility>

#include "ir/passes/passes.h"

namespace softwarp::check {

SsaCode::SsaCode(ir::Kernel observed)
    : kernel(std::move(observed)), homes(ir::enter_ssa(kernel)), loops(kernel), values(kernel) {
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    for (const ir::Instruction& instruction : kernel.blocks[block].code)
      places.push_back({&instruction, block});
  }
}

}  // namespace softwarp::check
