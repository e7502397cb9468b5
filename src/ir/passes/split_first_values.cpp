#include <algorithm>

#include "ir/flow.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kNever = ~0U;

// For each register, the first instruction that a value other than its first can reach.
std::vector<uint32_t> find_second_values(const Kernel& kernel) {
  const auto starts = block_starts(kernel);
  std::vector<uint32_t> outermost_head(kernel.blocks.size());
  uint32_t head = kNever;
  for (uint32_t block = kernel.blocks.size(); block-- > 0;) {
    if (head > block) head = kNever;
    for (const uint32_t target : successors(kernel.blocks[block]))
      if (target <= block) head = std::min(head, target);
    outermost_head[block] = head;
  }
  std::vector<bool> is_written(kernel.registers.size());
  std::vector<uint32_t> second(kernel.registers.size(), kNever);
  for (uint32_t block = 0, pc = 0; block < kernel.blocks.size(); ++block)
    for (const Instruction& in : kernel.blocks[block].code) {
      ++pc;
      for (const Value& result : in.results) {
        if (is_written[result.reg()] && second[result.reg()] == kNever)
          second[result.reg()] =
              outermost_head[block] == kNever ? pc : starts[outermost_head[block]];
        is_written[result.reg()] = true;
      }
    }
  return second;
}

}  // namespace

void split_first_values(Kernel& kernel) {
  const std::vector<uint32_t> second = find_second_values(kernel);
  std::vector<Instruction*> first(second.size());
  std::vector<Value> copies(second.size());
  uint32_t pc = 0;
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code) {
      for (Value& operand : in.operands) {
        if (operand.is_constant) continue;
        const uint32_t reg = operand.reg();
        if (!first[reg] || second[reg] == kNever || pc >= second[reg]) continue;
        if (copies[reg].is_constant) copies[reg] = kernel.add_register(operand.width);
        operand = copies[reg];
      }
      for (const Value& result : in.results)
        if (!first[result.reg()]) first[result.reg()] = &in;
      ++pc;
    }

  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    for (Instruction& in : block.code) {
      const size_t position = code.size();
      for (Value& result : in.results) {
        const Value copy = copies[result.reg()];
        if (first[result.reg()] != &in || copy.is_constant) continue;
        code.push_back({.type = unsigned_type(copy.width),
                        .origin = in.origin,
                        .results = {result},
                        .operands = {copy}});
        result = copy;
      }
      code.insert(code.begin() + static_cast<ptrdiff_t>(position), std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
