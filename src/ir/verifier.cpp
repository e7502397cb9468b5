// Checks what both engines rely on without looking.
#include <fmt/core.h>

#include "ir/flow.h"
#include "ir/ir.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

const char* find_fault(const Kernel& kernel, const Instruction& in, bool is_last) {
  if (static_cast<bool>(info_of(in.op).traits & kTerminator) != is_last)
    return "a block must end with its only terminator";
  for (const auto* values : {&in.operands, &in.results})
    for (const Value& value : *values)
      if (value.is_constant ? values == &in.results
                            : value.bits >= kernel.registers.size() ||
                                  kernel.registers[value.reg()] != value.width)
        return "no such register";
  for (const uint32_t target : targets_of(in))
    if (target >= kernel.blocks.size()) return "no such block";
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
      if (const char* fault = find_fault(kernel, in, &in == &code.back()))
        return fmt::format("b{}: {}: {} (from {})", number, print(in), fault,
                           describe_origin(kernel, in.origin));
  }
  return {};
}

}  // namespace softwarp::ir
