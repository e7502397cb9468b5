// The IR as text, for tests and debugging.
#include <fmt/core.h>

#include "ir/flow.h"
#include "ir/ir.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

template <class Enum, size_t N>
std::string suffix(Enum value, const char* const (&names)[N]) {
  return std::string(".") + names[static_cast<size_t>(value)];
}

std::string suffix(Type type) {
  return suffix(type, {"pred", "u32", "s32", "u64", "s64", "f32", "f64"});
}

std::string list(const std::vector<Value>& values) {
  std::string text;
  for (const Value& value : values) {
    if (!text.empty()) text += ", ";
    if (value.is_constant)
      text += value.bits < 0x10000 ? std::to_string(value.bits) : fmt::format("{:#x}", value.bits);
    else
      text += fmt::format("{}{}", "prd"[static_cast<size_t>(value.width)], value.reg());
  }
  return text;
}

std::string modifiers(const Instruction& in) {
  std::string text;
  if (in.op == Op::Compare)
    text += suffix(in.comparison, {"", "lt", "eq", "le", "gt", "ne", "ge", "ordered", "unordered",
                                   "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (in.op == Op::Atomic || in.op == Op::Reduce)
    text += suffix(in.combine, {"add", "min", "max", "and", "or", "xor", "increment", "decrement",
                                "exchange", "cas"});
  if (is_access(in.op)) text += "." + std::string(name_of(in.space));
  if (in.order != Order::Weak)
    text += suffix(in.order, {"", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}) +
            suffix(in.scope, {"block", "cluster", "device", "system"});
  if (in.op == Op::Load || in.op == Op::Store) text += fmt::format(".b{}", in.size * 8);
  if (in.rounding != Rounding::Nearest) text += suffix(in.rounding, {"", "zero", "down", "up"});
  if (in.op == Op::Barrier) text += suffix(in.barrier, {"sync", "arrive", "count"});
  if (in.op == Op::Trap) text += suffix(in.trap, {"trap", "stack_overflow", "bad_call_target"});
  if (in.op == Op::ReadSpecial)
    text += suffix(in.special,
                   {"tid.x",        "tid.y",          "tid.z",     "lane",      "warp",
                    "ctaid.x",      "ctaid.y",        "ctaid.z",   "sm",        "ntid.x",
                    "ntid.y",       "ntid.z",         "nctaid.x",  "nctaid.y",  "nctaid.z",
                    "cluster.x",    "cluster.y",      "cluster.z", "clustered", "sms",
                    "warps_per_sm", "dynamic_shared", "stack",     "grid_id",   "workspace"});
  if (in.op == Op::Call) text += fmt::format(".{}[{}]", name_of(in.intrinsic), print_options(in));
  if (in.flags & kActiveOnly) text += ".active";
  if (in.flags & kAnyNan) text += ".any_nan";
  if (info_of(in.op).types != kUntyped) text += suffix(in.type);
  if (in.op == Op::Convert) text += suffix(in.source_type);
  return text;
}

}  // namespace

std::string print(const Instruction& instruction) {
  std::string text = instruction.results.empty() ? "" : list(instruction.results) + " = ";
  text += std::string(name_of(instruction.op)) + modifiers(instruction);
  if (!instruction.operands.empty()) text += " " + list(instruction.operands);
  if (instruction.op == Op::AddressOf) text += fmt::format(" symbol{}", instruction.index);
  if (instruction.offset != 0) text += fmt::format(" offset {}", instruction.offset);
  for (const uint32_t target : targets_of(instruction)) text += fmt::format(" b{}", target);
  return text;
}

std::string print(const Kernel& kernel) {
  std::string text;
  for (size_t block = 0; block < kernel.blocks.size(); ++block) {
    text += fmt::format("b{}:\n", block);
    for (const Instruction& instruction : kernel.blocks[block].code)
      text += "  " + print(instruction) + "\n";
  }
  return text;
}

}  // namespace softwarp::ir
