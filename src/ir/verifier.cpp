// Checks what both engines rely on without looking.
#include <fmt/core.h>

#include "ir/flow.h"
#include "ir/ir.h"
#include "ir/op_table.h"
#include "ir/text/text.h"

namespace softwarp::ir {
namespace {

bool are_known(const Kernel& kernel, const std::vector<Value>& values, bool may_be_constant) {
  return std::ranges::all_of(values, [&](Value value) {
    if (value.is_constant) return may_be_constant;
    return value.bits < kernel.registers.size() && kernel.registers[value.reg()] == value.width;
  });
}

const char* find_fault(const Kernel& kernel, const Block& block, const Instruction& in) {
  if (static_cast<bool>(info_of(in.op).traits & kTerminator) != (&in == &block.code.back()))
    return "a block must end with its only terminator";
  if (!are_known(kernel, in.operands, true) || !are_known(kernel, in.results, false))
    return "no such register";
  const auto targets = targets_of(in);
  for (size_t side = 0; side < targets.size(); ++side) {
    if (targets[side] >= kernel.blocks.size()) return "no such block";
    const std::vector<Value>& parameters = kernel.blocks[targets[side]].parameters;
    if (!are_known(kernel, block.arguments[side], true) || !are_known(kernel, parameters, false))
      return "no such register";
    if (!std::ranges::equal(block.arguments[side], parameters, {}, &Value::width, &Value::width))
      return "wrong number or width of arguments";
  }
  if (in.op == Op::AddressOf && in.index >= kernel.symbols.size()) return "no such symbol";
  return find_signature_fault(in);
}

}  // namespace

std::string verify(const Kernel& kernel) {
  if (kernel.blocks.empty()) return "the kernel has no blocks";
  for (size_t number = 0; number < kernel.blocks.size(); ++number) {
    const auto& code = kernel.blocks[number].code;
    if (code.empty()) return fmt::format("b{} is empty", number);
    for (const Instruction& in : code)
      if (const char* fault = find_fault(kernel, kernel.blocks[number], in))
        return fmt::format("b{}: {}: {} (from {})", number, print(in), fault,
                           describe_origin(kernel, in.origin));
  }
  return {};
}

}  // namespace softwarp::ir
