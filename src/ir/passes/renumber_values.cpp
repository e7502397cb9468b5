#include "ir/flow.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {

void renumber_values(Kernel& kernel) {
  std::vector<uint32_t> numbers(kernel.registers.size(), kNone);
  const auto mark = [&](Value value, uint32_t) { numbers[value.reg()] = 0; };
  for (const Block& block : kernel.blocks) for_each_register(block, mark, mark);
  std::vector<Width> widths;
  for (uint32_t reg = 0; reg < numbers.size(); ++reg)
    if (numbers[reg] != kNone) {
      numbers[reg] = widths.size();
      widths.push_back(kernel.registers[reg]);
    }
  kernel.registers = std::move(widths);
  const auto rename = [&](Value& value, uint32_t) { value.bits = numbers[value.reg()]; };
  for (Block& block : kernel.blocks) for_each_register(block, rename, rename);
}

}  // namespace softwarp::ir
