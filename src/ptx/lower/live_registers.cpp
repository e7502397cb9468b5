// The analysis wants a whole kernel in SSA form, so the region is outlined as one: the same flow,
// with instructions that only read and write its registers.
#include "ptx/lower/live_registers.h"

#include "ir/analysis/liveness.h"
#include "ir/passes/passes.h"

namespace softwarp::ptx {
namespace {

// Each block starts with an instruction whose origin is the block's number in `kernel`.
ir::Kernel outline(const ir::Kernel& kernel, const Region& region) {
  ir::Kernel outlined{.registers = {kernel.registers.begin() + region.first_register,
                                    kernel.registers.begin() + region.end_register}};
  const auto own = [&](const std::vector<ir::Value>& values) {
    std::vector<ir::Value> kept;
    for (const ir::Value value : values)
      if (!value.is_constant && value.reg() - region.first_register < outlined.registers.size())
        kept.push_back({value.reg() - region.first_register, value.width, false});
    return kept;
  };
  std::vector<uint32_t> blocks{region.entry};
  std::unordered_map<uint32_t, uint32_t> numbers{{region.entry, 0}};
  for (size_t i = 0; i < blocks.size(); ++i) {
    const uint32_t block = blocks[i];
    std::vector<ir::Instruction>& code = outlined.blocks.emplace_back().code;
    code.push_back({.origin = block});
    if (block == region.exit) {
      code.push_back({.op = ir::Op::Exit, .operands = own(region.live_at_exit)});
      continue;
    }
    for (const ir::Instruction& in : kernel.blocks[block].code)
      code.push_back({.op = in.op,
                      .origin = ir::kNone,
                      .targets = in.targets,
                      .results = own(in.results),
                      .operands = own(in.operands)});
    if (const auto detour = region.detours.find(block); detour != region.detours.end())
      code.push_back(ir::jump_to(detour->second, ir::kNone));
    for (uint32_t& target : ir::targets_of(code.back())) {
      const auto [number, is_new] = numbers.try_emplace(target, blocks.size());
      if (is_new) blocks.push_back(target);
      target = number->second;
    }
  }
  return outlined;
}

}  // namespace

void find_live_registers(const ir::Kernel& kernel, const Region& region,
                         const std::vector<uint32_t>& blocks,
                         const std::function<void(size_t, std::vector<ir::Value>)>& take) {
  ir::Kernel outlined = outline(kernel, region);
  ir::order_blocks(outlined);
  const std::vector<uint32_t> sources = ir::enter_ssa(outlined);
  const ir::Dominators dominators(outlined);
  const ir::Liveness liveness(outlined, ir::Loops(outlined));
  std::unordered_map<uint32_t, uint32_t> numbers;
  for (uint32_t number = 0; number < outlined.blocks.size(); ++number)
    if (const ir::Instruction& first = outlined.blocks[number].code[0]; first.op == ir::Op::Move)
      numbers[first.origin] = number;

  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto number = numbers.find(blocks[i]);
    std::vector<uint32_t> live;
    if (number != numbers.end()) live = liveness.live_before(number->second, 0, dominators);
    for (uint32_t& reg : live) reg = region.first_register + sources[reg];
    std::ranges::sort(live);
    live.erase(std::unique(live.begin(), live.end()), live.end());
    std::vector<ir::Value> values;
    values.reserve(live.size());
    for (const uint32_t reg : live) values.push_back({reg, kernel.registers[reg], false});
    take(i, std::move(values));
  }
}

}  // namespace softwarp::ptx
