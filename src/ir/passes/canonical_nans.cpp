// x86 gives other NaNs than a GPU, and mending each result would double the cost of arithmetic. So
// results stay *loose*, as do their copies, and are mended where their bits can be seen. A copy
// that may also hold a NaN from elsewhere is *opaque*: what goes into it is mended first.
#include <algorithm>

#include "ir/analysis/def_use.h"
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

bool is_other_nan(Value value) {
  return value.is_constant && is_nan(value.bits) && value.bits != 0x7fffffff;
}

bool copies(const Instruction& in, Value operand) {
  return std::ranges::count(copied_operands(in), operand) > 0;
}

// The values that may hold a NaN whose bits must stay as they are.
std::vector<bool> find_opaque(const DefUse& values) {
  const Kernel& kernel = values.kernel();
  std::vector<Value> seeds = kernel.blocks[0].parameters;
  for (const Block& block : kernel.blocks) {
    for (const Instruction& in : block.code) {
      const auto sources = copied_operands(in);
      if (sources.empty() ? !gives_no_other_nan(in) : std::ranges::any_of(sources, is_other_nan))
        seeds.insert(seeds.end(), in.results.begin(), in.results.end());
    }
    const auto targets = successors(block);
    for (size_t side = 0; side < targets.size(); ++side)
      for (size_t i = 0; i < block.arguments[side].size(); ++i)
        if (is_other_nan(block.arguments[side][i]))
          seeds.push_back(kernel.blocks[targets[side]].parameters[i]);
  }
  return values.dependents(std::move(seeds), copies);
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
  const DefUse values(kernel);
  std::vector<Value> computed, shown;
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code)
      if (makes_canonical_nan(in)) {
        in.flags |= kAnyNan;
        computed.push_back(in.results[0]);
      } else if (!ignores_payload(in) && copied_operands(in).empty()) {
        shown.insert(shown.end(), in.operands.begin(), in.operands.end());
      }
  const std::vector<bool> is_opaque = find_opaque(values);
  const std::vector<bool> is_seen = values.sources(
      std::move(shown), [](const Instruction& in) { return !copied_operands(in).empty(); });
  // What an opaque value passes on has been mended, and all of its copies are opaque too.
  const std::vector<bool> is_computed = values.dependents(std::move(computed), copies);
  const auto must_be_exact = [&](Value copy) {
    return is_opaque[copy.reg()] && is_seen[copy.reg()];
  };

  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    const auto mend = [&](Value& value, uint32_t origin) {
      if (value.is_constant || !is_computed[value.reg()] || is_opaque[value.reg()]) return;
      code.push_back({.op = Op::CanonicalNan,
                      .type = Type::F32,
                      .origin = origin,
                      .results = {kernel.add_register(Width::B32)},
                      .operands = {value}});
      value = code.back().results[0];
    };
    for (Instruction& in : block.code) {
      if (copied_operands(in).empty() ? !ignores_payload(in) : must_be_exact(in.results[0]))
        for (Value& operand : in.operands) mend(operand, in.origin);
      const auto targets = targets_of(in);
      for (size_t side = 0; side < targets.size(); ++side)
        for (size_t i = 0; i < block.arguments[side].size(); ++i)
          if (must_be_exact(kernel.blocks[targets[side]].parameters[i]))
            mend(block.arguments[side][i], in.origin);
      code.push_back(std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
