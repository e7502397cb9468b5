#include "profile/count/dataflow.h"

#include "ir/analysis/needed_values.h"
#include "ir/passes/passes.h"

namespace softwarp::profile {
namespace {

bool tells_lanes_apart(const ir::Instruction& instruction) {
  if (instruction.op == ir::Op::ReadSpecial) return instruction.special <= ir::Special::Warp;
  if (instruction.op == ir::Op::Load) return instruction.space == ir::Space::Local;
  return instruction.op == ir::Op::Atomic || instruction.op == ir::Op::Call;
}

}  // namespace

Dataflow find_dataflow(ir::Kernel kernel) {
  const size_t registers = kernel.registers.size();
  const std::vector<uint32_t> homes = ir::enter_ssa(kernel);
  const ir::DefUse values(kernel);
  std::vector<ir::Value> seeds;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (tells_lanes_apart(instruction))
        seeds.insert(seeds.end(), instruction.results.begin(), instruction.results.end());
    }
  }
  const auto by_register = [&](const std::vector<bool>& marked) {
    std::vector<bool> any(registers);
    for (size_t value = 0; value < marked.size(); ++value) {
      if (marked[value]) any[homes[value]] = true;
    }
    return any;
  };
  return {by_register(ir::needed_values(values)),
          by_register(
              values.dependents(seeds, [](const ir::Instruction&, ir::Value) { return true; }))};
}

}  // namespace softwarp::profile
