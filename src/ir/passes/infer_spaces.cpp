// A generic address that is a window's start plus offsets is taken to be in that window.
#include <algorithm>

#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// A set of spaces, one bit each. Generic stands for anything that is not a window's address.
using Spaces = uint8_t;

constexpr Spaces only(Space space) { return 1U << static_cast<uint8_t>(space); }
constexpr Spaces kOther = only(Space::Generic);
constexpr Space kWindows[] = {Space::Shared, Space::Local, Space::Const, Space::Param};

Spaces spaces_of(const std::vector<Spaces>& known, Value value) {
  if (value.width != Width::B64) return kOther;
  if (!value.is_constant) return known[value.reg()];
  for (const Space space : kWindows)
    if (value.bits >> 32 == window_of(space) >> 32) return only(space);
  return kOther;
}

Spaces spaces_of_result(const std::vector<Spaces>& known, const Instruction& in) {
  const auto operand = [&](size_t index) { return spaces_of(known, in.operands[index]); };
  if (in.op == Op::Move) return operand(0);
  if (in.op == Op::Select) return operand(1) | operand(2);
  if (in.op != Op::Add || is_float(in.type)) return kOther;
  const Spaces a = operand(0);
  const Spaces b = operand(1);
  if (a == 0 || b == 0) return 0;
  return a == kOther ? b : b == kOther ? a : a | b | kOther;
}

bool is_difference(const std::vector<Spaces>& known, const Instruction& in) {
  return (in.op == Op::Sub || in.op == Op::Neg) && !in.operands.back().is_constant &&
         (spaces_of(known, in.operands.back()) & ~kOther);
}

}  // namespace

void infer_spaces(Kernel& kernel) {
  // Only mapa puts a rank into an address, and a Shared access accepts the block's own.
  if (kernel.maps_shared_addresses)
    for (Block& block : kernel.blocks)
      for (Instruction& in : block.code)
        if (is_access(in.op) && in.space == Space::Shared) in.space = Space::Cluster;

  std::vector<Spaces> known(kernel.registers.size());
  bool has_differences = false;
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : kernel.blocks)
      for (const Instruction& in : block.code) {
        has_differences = has_differences || is_difference(known, in);
        for (const Value& result : in.results) {
          const Spaces all = known[result.reg()] | spaces_of_result(known, in);
          changed = changed || all != known[result.reg()];
          known[result.reg()] = all;
        }
      }
  }
  // p + (q - p) would be taken for an address in p's space.
  if (has_differences) return;

  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    for (Instruction& in : block.code) {
      if (is_access(in.op) && in.space == Space::Generic)
        for (const Space space : kWindows) {
          if (spaces_of(known, in.operands[0]) != only(space)) continue;
          if (space != Space::Shared && in.op != Op::Load &&
              (in.op == Op::Atomic || space != Space::Local))
            continue;
          code.push_back({.op = Op::Convert,
                          .type = Type::U32,
                          .source_type = Type::U64,
                          .origin = in.origin,
                          .results = {kernel.add_register(Width::B32)},
                          .operands = {in.operands[0]}});
          in.operands[0] = code.back().results[0];
          in.space = space == Space::Shared ? Space::Cluster : space;
          break;
        }
      code.push_back(std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
