#include "ir/analysis/def_use.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

bool cannot_fault(const Kernel& kernel, const Instruction& load) {
  const uint64_t size = access_size(load);
  const uint64_t address = static_cast<uint32_t>(load.operands[0].bits + load.offset);
  return load.space == Space::Param && load.operands[0].is_constant && address % size == 0 &&
         address + size <= kernel.parameter_size;
}

bool can_go(const Kernel& kernel, const Instruction& in) {
  if (in.op == Op::Load) return cannot_fault(kernel, in);
  if (in.op == Op::Call)
    return (traits_of(in) & kOnlyObserved) || (traits_of(in) == kPure && !in.results.empty());
  return !(traits_of(in) & (kEffect | kTerminator));
}

}  // namespace

void drop_dead_code(Kernel& kernel) {
  const auto is_removable = [&](const Instruction& in) { return can_go(kernel, in); };
  std::vector<Value> roots;
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code)
      if (!is_removable(in)) roots.insert(roots.end(), in.operands.begin(), in.operands.end());
  const std::vector<bool> is_needed = DefUse(kernel).sources(std::move(roots), is_removable);

  const auto is_unused = [&](const Instruction& in) {
    return std::ranges::none_of(in.results, [&](Value value) { return is_needed[value.reg()]; });
  };
  keep_parameters(kernel, is_needed);
  for (Block& block : kernel.blocks) {
    std::erase_if(block.code,
                  [&](const Instruction& in) { return is_removable(in) && is_unused(in); });
    for (Instruction& in : block.code)
      if (in.op == Op::Atomic && is_unused(in)) in.results.clear();
  }
}

}  // namespace softwarp::ir
