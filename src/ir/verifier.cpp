// Checks what both engines rely on without looking.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/flow.h"
#include "ir/ir.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

using Widths = std::vector<Width>;

struct Signature {
  Widths operands, results;
};

Signature signature_of(const Instruction& in) {
  const Width own = width_of(in.type);
  const Width word = Width::B32;
  const Width address = in.space == Space::Generic || in.space == Space::Global ? Width::B64 : word;
  const auto optional = [&](Width width) { return Widths(in.results.empty() ? 0 : 1, width); };
  switch (in.op) {
    case Op::Select:
      return {{Width::Pred, own, own}, {own}};
    case Op::Compare:
      return {{own, own}, {Width::Pred}};
    case Op::Shl:
    case Op::Shr:
      return {{own, word}, {own}};
    case Op::Convert:
      return {{width_of(in.source_type)}, {own}};
    case Op::Load:
      return {{address}, Widths(in.results.size(), own)};
    case Op::Store:
    case Op::Atomic: {
      const size_t values = in.op == Op::Store ? std::max<size_t>(in.operands.size(), 2) - 1
                                               : 1 + (in.combine == Combine::Cas);
      Widths operands(1 + values, own);
      operands[0] = address;
      return {operands, in.op == Op::Store ? Widths{} : optional(own)};
    }
    case Op::SyncWarp:
      return {{word}, {}};
    case Op::Ballot:
      return {{word, Width::Pred}, {word}};
    case Op::Match:
      return {{word, own}, {word}};
    case Op::Barrier:
      if (in.barrier == BarrierKind::Count) return {{word, word, Width::Pred}, {word}};
      return {{word, word}, {}};
    case Op::Branch:
      return {{Width::Pred}, {}};
    case Op::Fence:
    case Op::Yield:
    case Op::Jump:
    case Op::Exit:
    case Op::Trap:
      return {};
    default:
      return {Widths(info_of(in.op).operands, own), {own}};
  }
}

const char* find_fault(const Kernel& kernel, const Instruction& in, bool is_last) {
  if (static_cast<bool>(info_of(in.op).traits & kTerminator) != is_last)
    return "a block must end with its only terminator";
  if (!(info_of(in.op).types & type_bit(in.type))) return "the operation does not have this type";
  for (const auto* values : {&in.operands, &in.results})
    for (const Value& value : *values)
      if (value.is_constant ? values == &in.results
                            : value.bits >= kernel.registers.size() ||
                                  kernel.registers[value.reg()] != value.width)
        return "no such register";
  for (const uint32_t target : targets_of(in))
    if (target >= kernel.blocks.size()) return "no such block";
  if (in.op == Op::AddressOf && in.index >= kernel.symbols.size()) return "no such symbol";
  if (in.op == Op::Call) return nullptr;

  const Signature wanted = signature_of(in);
  if (!std::ranges::equal(in.operands, wanted.operands, {}, &Value::width))
    return "wrong number or width of operands";
  if (!std::ranges::equal(in.results, wanted.results, {}, &Value::width))
    return "wrong number or width of results";
  if (in.op == Op::Load || in.op == Op::Store) {
    if (!std::has_single_bit(access_size(in)) || access_size(in) > 8U * in.size)
      return "wrong size of access";
    if (width_of(in.type) == Width::B64 ? in.size != 8 : in.size > 4)
      return "the element size does not fit the type";
  }
  return nullptr;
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
