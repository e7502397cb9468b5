#include "ptx/lower/arithmetic/rounded.h"

#include <bit>
#include <vector>

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/contraction.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using ir::Value;

Real apply(Op op, const std::vector<Real>& x, ir::Rounding rounding) {
  ir::Builder& builder = x[0].bits().builder();
  return {builder, builder.op(op, x[0].type(), {x.begin(), x.end()}, rounding)};
}

// Makes an inexact `sum` odd, so that a second rounding to fewer bits is still correct.
Real round_to_odd(Real sum, Real error) {
  const Word toward_zero = sum.bits() - ((sum.bits() ^ error) >> 31);
  return sum.unless(error.compare(ir::Comparison::Ne, error.like(0)), toward_zero | 1);
}

// The product of two f16 numbers is exact, and Knuth's two-sum gives the sum's error.
Real half_fma(Real a, Real b, Real c) {
  const Real product = a * b;
  const Real sum = product + c;
  const Real from_c = sum - product;
  const Real lost_of_product = product - (sum - from_c);
  return round_to_odd(sum, lost_of_product + (c - from_c));
}

// This error is right whenever the sum lies halfway between two bf16 numbers, and only then does
// it matter.
Real bfloat_fma(Real a, Real b, Real c) {
  const Real sum = a.fma(b, c);
  return round_to_odd(sum, a.fma(b, -sum) + c);
}

// An f32 has more than twice the bits of these formats, so only fma could be rounded twice.
Real short_float_result(Op op, FloatMode mode, const std::vector<Real>& x) {
  Real result = x[0];
  if (op != Op::Fma) {
    result = apply(op, x, ir::Rounding::Nearest);
  } else {
    result = is_half(mode.type) ? half_fma(x[0], x[1], x[2]) : bfloat_fma(x[0], x[1], x[2]);
  }
  if (!mode.flush || op == Op::Neg) return result;
  constexpr double kRoundsToNormal = 0x1p-14 - 0x1p-26;
  return result.unless(result.abs() < kRoundsToNormal, result * 0.0);
}

Real native_result(Op op, FloatMode mode, std::vector<Real> x) {
  const Real result = apply(op, x, mode.rounding);
  if (!mode.flush || op == Op::Neg) return result;
  if (op == Op::Add || op == Op::Sub) return result.flushed();  // a denormal sum is exact
  x[0] = x[0] + x[0];
  if (op == Op::Fma) x[2] = x[2] + x[2];
  return flush_result(result, apply(op, x, mode.rounding));
}

}  // namespace

Value emit_rounded(ir::Builder& builder, Op op, FloatMode mode, std::span<const Value> operands) {
  return join_elements(mode.type, [&](uint32_t index) {
    std::vector<Real> x;
    for (const Value operand : operands) {
      x.push_back(unpack(mode.type, {builder, operand}, index, mode.flush));
    }
    Real result =
        is_short_float(mode.type) ? short_float_result(op, mode, x) : native_result(op, mode, x);
    if (mode.clamp == Clamp::Saturate) result = result.apply(Op::Saturate);
    const Word code = pack(mode.type, result);
    return mode.clamp == Clamp::Relu ? without_negatives(mode.type, code) : code;
  });
}

Value emit_contractible(ir::Builder& builder, Op op, FloatMode mode,
                        std::span<const Value> operands) {
  const ir::Type type = bits_of(mode.type) == 64 ? ir::Type::F64 : ir::Type::F32;
  const Value result = builder.op(op, type, {operands.begin(), operands.end()});
  builder.last().flags = kMayContract;
  builder.last().index = std::bit_cast<uint32_t>(mode);
  return result;
}

}  // namespace softwarp::ptx::lower
