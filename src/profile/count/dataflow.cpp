#include "profile/count/dataflow.h"

#include "ir/analysis/needed_values.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::profile {
namespace {

bool tells_lanes_apart(const ir::Instruction& instruction) {
  if (instruction.op == ir::Op::ReadSpecial) return instruction.special <= ir::Special::Warp;
  if (instruction.op == ir::Op::Load) return instruction.space == ir::Space::Local;
  return instruction.op == ir::Op::Atomic || instruction.op == ir::Op::Call;
}

bool reads_data(const ir::Instruction& instruction) {
  if (instruction.op == ir::Op::Load)
    return instruction.space != ir::Space::Param && instruction.space != ir::Space::Const;
  if (instruction.op != ir::Op::Call) return instruction.op == ir::Op::Atomic;
  const ir::CostClass kind = info_of(instruction).cost;
  return kind == ir::CostClass::Access || kind == ir::CostClass::Texture;
}

std::vector<ir::Value> results_of(const ir::Kernel& kernel, bool (*holds)(const ir::Instruction&)) {
  std::vector<ir::Value> results;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (holds(instruction))
        results.insert(results.end(), instruction.results.begin(), instruction.results.end());
    }
  }
  return results;
}

bool always(const ir::Instruction& /*instruction*/, ir::Value /*operand*/) { return true; }

bool only_moves(const ir::Instruction& instruction, ir::Value /*operand*/) {
  return instruction.op == ir::Op::Move || instruction.op == ir::Op::Select ||
         instruction.op == ir::Op::Convert;
}

void follow_data(const ir::DefUse& values, Dataflow& dataflow) {
  const ir::Kernel& kernel = values.kernel();
  const std::vector<ir::Value> reads = results_of(kernel, reads_data);
  const std::vector<bool> from_data = values.dependents(reads, always);
  const std::vector<bool> loaded = values.dependents(reads, only_moves);
  dataflow.products.resize(kernel.origins.size());
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& in : block.code) {
      const auto is_in = [&](const std::vector<bool>& marked, size_t operand) {
        return !in.operands[operand].is_constant && marked[in.operands[operand].reg()];
      };
      if (in.op == ir::Op::Branch && is_in(from_data, 0)) dataflow.branches_on_data = true;
      if (in.op == ir::Op::Fma && is_in(loaded, 0) && is_in(loaded, 1))
        dataflow.products[in.origin] = true;
    }
  }
}

}  // namespace

Dataflow find_dataflow(ir::Kernel kernel) {
  const size_t registers = kernel.registers.size();
  const std::vector<uint32_t> homes = ir::enter_ssa(kernel);
  const ir::DefUse values(kernel);
  const auto by_register = [&](const std::vector<bool>& marked) {
    std::vector<bool> any(registers);
    for (size_t value = 0; value < marked.size(); ++value) {
      if (marked[value]) any[homes[value]] = true;
    }
    return any;
  };
  Dataflow dataflow{by_register(ir::needed_values(values)),
                    by_register(values.dependents(results_of(kernel, tells_lanes_apart), always))};
  follow_data(values, dataflow);
  return dataflow;
}

}  // namespace softwarp::profile
