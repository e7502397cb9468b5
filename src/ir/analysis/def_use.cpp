#include "ir/analysis/def_use.h"

#include <numeric>

namespace softwarp::ir {

DefUse::DefUse(const Kernel& kernel)
    : kernel_(kernel),
      incoming_(incoming_edges(kernel)),
      definitions_(kernel.registers.size()),
      first_uses_(kernel.registers.size() + 1) {
  for (const Block& block : kernel.blocks)
    for_each_register(
        block, [&](Value value, uint32_t) { ++first_uses_[value.reg() + 1]; },
        [](Value, uint32_t) {});
  std::partial_sum(first_uses_.begin(), first_uses_.end(), first_uses_.begin());
  uses_.resize(first_uses_.back());

  std::vector<uint32_t> next_use = first_uses_;
  const auto add_use = [&](Value value, const Use& use) {
    if (!value.is_constant) uses_[next_use[value.reg()]++] = use;
  };
  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    const Block& block = kernel.blocks[number];
    for (uint32_t i = 0; i < block.parameters.size(); ++i)
      definitions_[block.parameters[i].reg()] = {nullptr, number, i};
    for (const Instruction& in : block.code) {
      for (const Value& operand : in.operands) add_use(operand, {&in, number});
      for (uint32_t i = 0; i < in.results.size(); ++i)
        definitions_[in.results[i].reg()] = {&in, number, i};
    }
    const auto targets = successors(block);
    for (size_t side = 0; side < targets.size(); ++side)
      for (size_t i = 0; i < block.arguments[side].size(); ++i)
        add_use(block.arguments[side][i],
                {nullptr, number, kernel.blocks[targets[side]].parameters[i].reg()});
  }
}

}  // namespace softwarp::ir
