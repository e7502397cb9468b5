#include <fmt/core.h>

#include "ir/flow.h"
#include "ir/fold.h"
#include "ir/op_table.h"
#include "ir/text/properties.h"
#include "ir/text/text.h"

namespace softwarp::ir {
namespace {

constexpr int64_t kLargestDecimal = 0xffff;

std::string print_block_name(uint32_t block, const std::vector<Value>& values) {
  return values.empty() ? fmt::format("b{}", block) : fmt::format("b{}({})", block, print(values));
}

std::string print_line(const Instruction& in, const Block& block) {
  std::string rest = print(in.operands);
  const auto targets = targets_of(in);
  for (size_t side = 0; side < targets.size(); ++side)
    rest += (rest.empty() ? "" : ", ") + print_block_name(targets[side], block.arguments[side]);
  return (in.results.empty() ? "" : print(in.results) + " = ") + print_operation(in) +
         (rest.empty() ? "" : " " + rest);
}

std::string comment(const std::vector<Value>& written, const Annotator& annotate) {
  std::string text;
  for (size_t i = 0; annotate && i < written.size(); ++i)
    if (const std::string note = annotate(written[i]); !note.empty())
      text += (text.empty() ? "  // " : "; ") + note;
  return text;
}

}  // namespace

std::string print(Value value) {
  if (!value.is_constant)
    return fmt::format("{}{}", "prd"[static_cast<size_t>(value.width)], value.reg());
  if (value.width == Width::Pred) return value.bits ? "true" : "false";
  const int64_t number = as_signed(value.width, value.bits);
  const bool is_small = number >= -kLargestDecimal && number <= kLargestDecimal;
  return (is_small ? std::to_string(number) : fmt::format("{:#x}", value.bits)) +
         (value.width == Width::B64 ? "L" : "");
}

std::string print(const std::vector<Value>& values) {
  std::string text;
  for (const Value value : values) text += (text.empty() ? "" : ", ") + print(value);
  return text;
}

std::string print_operation(const Instruction& instruction) {
  const OpInfo& row = info_of(instruction);
  std::string text(row.name);
  if (row.types != kUntyped) text += fmt::format(".{}", name_of(instruction.type));
  const std::string options = print_options(instruction);
  return options.empty() ? text : fmt::format("{}[{}]", text, options);
}

std::string print(const Instruction& instruction) { return print_line(instruction, {}); }

std::string print(const Kernel& kernel, const Annotator& annotate) {
  std::string text;
  for (const auto& [name, size] : kKernelSizes)
    if (kernel.*size != 0) text += fmt::format("{} {}\n", name, kernel.*size);
  for (const auto& [name, is_on] : kKernelSwitches)
    if (kernel.*is_on) text += fmt::format("{}\n", name);
  for (const Symbol& symbol : kernel.symbols)
    text += fmt::format("{} {} {} {} {}\n", kSymbolLine, symbol.name.empty() ? "_" : symbol.name,
                        name_of(symbol.space), symbol.location, symbol.size);
  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    const Block& block = kernel.blocks[number];
    text += fmt::format("{}:{}\n", print_block_name(number, block.parameters),
                        comment(block.parameters, annotate));
    for (const Instruction& in : block.code)
      text += fmt::format("  {}{}\n", print_line(in, block), comment(in.results, annotate));
  }
  return text;
}

}  // namespace softwarp::ir
