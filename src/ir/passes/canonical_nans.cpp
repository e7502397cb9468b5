#include <algorithm>

#include "ir/flow.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

bool is_nan(uint64_t bits) { return (bits & 0x7fffffff) > 0x7f800000; }

// The instruction gives the same bits for every NaN in its operands.
bool ignores_payload(const Instruction& in) {
  if (in.op == Op::Convert) return in.source_type == Type::F32 && !is_float(in.type);
  if (in.type != Type::F32) return false;
  return makes_canonical_nan(in) || in.op == Op::Compare || in.op == Op::Saturate ||
         in.op == Op::ToHalf;
}

// The operands whose bits the result repeats, a NaN's at least.
std::span<const Value> copied_operands(const Instruction& in) {
  if (in.op == Op::Move || in.op == Op::FlushDenormal) return in.operands;
  return in.op == Op::Select ? std::span(in.operands).subspan(1) : std::span<const Value>();
}

bool gives_no_other_nan(const Instruction& in) {
  if (in.op == Op::Convert) return in.type == Type::F32 && !is_float(in.source_type);
  return makes_canonical_nan(in) || (in.op == Op::Saturate && in.type == Type::F32);
}

template <class Action>
void for_each_instruction(Kernel& kernel, const Action& action) {
  for (Block& block : kernel.blocks) std::ranges::for_each(block.code, action);
}

// Spreads a mark from the operands of copies to their results, where `may_spread` allows.
template <class Predicate>
void spread(std::vector<bool>& marks, const std::vector<std::vector<uint32_t>>& copies,
            const Predicate& may_spread) {
  std::vector<uint32_t> work;
  for (uint32_t reg = 0; reg < marks.size(); ++reg)
    if (marks[reg]) work.push_back(reg);
  while (!work.empty()) {
    const uint32_t reg = work.back();
    work.pop_back();
    for (const uint32_t copy : copies[reg])
      if (!marks[copy] && may_spread(copy)) {
        marks[copy] = true;
        work.push_back(copy);
      }
  }
}

}  // namespace

bool makes_canonical_nan(const Instruction& in) {
  constexpr Op kArithmetic[] = {Op::Add,
                                Op::Sub,
                                Op::Mul,
                                Op::Fma,
                                Op::Div,
                                Op::Min,
                                Op::Max,
                                Op::Neg,
                                Op::Abs,
                                Op::Sqrt,
                                Op::Rsqrt,
                                Op::Exp2,
                                Op::RoundToInteger,
                                Op::CanonicalNan};
  return in.type == Type::F32 && std::ranges::count(kArithmetic, in.op) > 0;
}

void defer_canonical_nans(Kernel& kernel) {
  const size_t count = kernel.registers.size();
  // `opaque`: may hold bits that must stay as they are. `loose`: may hold the wrong NaN.
  std::vector<bool> opaque(count);
  std::vector<bool> loose(count);
  std::vector<std::vector<uint32_t>> copies(count);
  for_each_instruction(kernel, [&](const Instruction& in) {
    const auto sources = copied_operands(in);
    for (const Value& source : sources)
      if (!source.is_constant)
        copies[source.reg()].push_back(in.results[0].reg());
      else if (is_nan(source.bits) && source.bits != 0x7fffffff)
        opaque[in.results[0].reg()] = true;
    if (sources.empty() && !gives_no_other_nan(in))
      for (const Value& result : in.results) opaque[result.reg()] = true;
  });
  spread(opaque, copies, [](uint32_t) { return true; });
  for_each_instruction(kernel, [&](Instruction& in) {
    if (!makes_canonical_nan(in) || opaque[in.results[0].reg()]) return;
    in.flags |= kAnyNan;
    loose[in.results[0].reg()] = true;
  });
  spread(loose, copies, [&](uint32_t reg) { return !opaque[reg]; });

  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    for (Instruction& in : block.code) {
      const bool stays_loose = !copied_operands(in).empty() && loose[in.results[0].reg()];
      if (!stays_loose && !ignores_payload(in))
        for (Value& operand : in.operands) {
          if (operand.is_constant || !loose[operand.reg()]) continue;
          code.push_back({.op = Op::CanonicalNan,
                          .type = Type::F32,
                          .origin = in.origin,
                          .results = {kernel.add_register(Width::B32)},
                          .operands = {operand}});
          operand = code.back().results[0];
        }
      code.push_back(std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
