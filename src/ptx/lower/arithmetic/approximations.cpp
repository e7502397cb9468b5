// The approximate instructions. They stay within the ISA's bounds, but their last bits are ours.
#include "ptx/lower/arithmetic/approximations.h"

#include <cmath>
#include <initializer_list>
#include <numbers>

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using enum DataType;

// The highest power comes first.
Real polynomial(Real x, std::initializer_list<double> coefficients) {
  Real sum = x.like(*coefficients.begin());
  for (const auto* next = coefficients.begin() + 1; next != coefficients.end(); ++next) {
    sum = sum.fma(x, x.like(*next));
  }
  return sum;
}

// An angle as a part of a turn, from -1/2 to 1/2. Adding zero keeps the sign of the angle -0.
Real part_of_turn(Real angle) {
  const Real turns = angle * (std::numbers::inv_pi / 2);
  return turns - (turns.apply(Op::RoundToInteger) + 0.0);
}

// For at most a quarter turn. In f32 it never exceeds 1, and reaches 1 at the end.
Real sine_of_turn(Real x) {
  return x * polynomial(x * x, {39.7036667, -76.5749512, 81.6022644, -41.3416824, 6.28318548});
}

Real sine(Real angle) {
  const Real part = part_of_turn(angle).flushed();
  const Real magnitude = part.abs();
  return sine_of_turn(magnitude.apply(Op::Min, part.like(0.5) - magnitude).with_sign_of(part));
}

Real cosine(Real angle) { return sine_of_turn(angle.like(0.25) - part_of_turn(angle).abs()); }

// Splits x into 2^e * m with m near 1, and sums the series of atanh((m - 1) / (m + 1)).
Real binary_logarithm(Real x, bool has_denormals) {
  constexpr uint32_t kHalfOfRoot2 = 0x3f3504f3;
  constexpr double kScale = 2 * std::numbers::log2e;
  ir::Builder& builder = x.bits().builder();
  const Word is_denormal = has_denormals ? x < 0x1p-126 : Word(builder, ir::imm_pred(false));
  const Word bits = (has_denormals ? x.unless(is_denormal, x * 0x1p24) : x).bits();
  const Word exponent = (bits - kHalfOfRoot2).field(23, 9, true);
  const Real m(bits - (exponent << 23));
  const Word unscaled = exponent - is_denormal.select(imm32(24), imm32(0));
  const Real ratio = (m - 1.0) / (m + 1.0);
  const Real series = polynomial(ratio * ratio, {kScale / 7, kScale / 5, kScale / 3, kScale});
  return ratio.fma(series, builder.convert(ir::Type::F32, ir::Type::S32, unscaled))
      .unless(x.compare(ir::Comparison::LtU, x.like(0)), imm32(ir::kSingle.nan()))
      .unless(x.compare(ir::Comparison::Eq, x.like(0)), x.like(-HUGE_VAL))
      .unless(x.compare(ir::Comparison::Eq, x.like(HUGE_VAL)), x.like(HUGE_VAL));
}

Real hyperbolic_tangent(Real x) {
  const Real magnitude = x.abs();
  const Real power = (magnitude * (2 * std::numbers::log2e)).apply(Op::Exp2);
  const Real far = x.like(1) - x.like(2) / (power + 1.0);
  const Real near = x * polynomial(x * x, {2.0 / 15, -1.0 / 3, 1});
  // The least numbers stay as they are even if the CPU flushes.
  return near.unless(magnitude < 0x1p-60, x).unless(magnitude > 0.125, far.with_sign_of(x));
}

Real exact_rsqrt(Real x) { return x.like(1) / x.apply(Op::Sqrt); }

template <class Function>
void lower_function(Statement& s, DataType type, bool flush, Function function) {
  s.expect("approx");
  s.costs_as(cost_of_approximation(type, flush));
  s.expect_operands(2);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, join_elements(type, [&](uint32_t index) {
            return pack(type, function(unpack(type, a, index, flush)));
          }));
}

DataType take_any_float(Statement& s) {
  const DataType type = s.type({F32, F16, F16x2, BF16, BF16x2});
  if (is_half(type)) s.require(75, 70);
  if (is_bfloat(type)) s.require(90, 78);
  return type;
}

}  // namespace

Real on_upper_word(Real a, Real (*function)(Real)) {
  constexpr uint64_t kUpperWord = 0xffffffff00000000;
  const auto cut = [](Real x) {
    const Word is_denormal = (x.bits() & ir::kDouble.infinity()).equals(0);
    return Real(x.bits() & is_denormal.select(imm64(ir::kDouble.sign()), imm64(kUpperWord)));
  };
  const Real result = function(cut(a));
  return cut(result.unless(result.is_nan(), imm64(ir::kDouble.nan())));
}

void lower_sin(Statement& s) {
  s.take("ftz");  // the hardware flushes with or without it
  lower_function(s, s.type({F32}), false, sine);
  s.costs_as(CostClass::ReducedSpecial);
}

void lower_cos(Statement& s) {
  s.take("ftz");  // a denormal angle has the cosine of zero
  lower_function(s, s.type({F32}), false, cosine);
  s.costs_as(CostClass::ReducedSpecial);
}

void lower_lg2(Statement& s) {
  const bool flush = s.take("ftz");
  lower_function(s, s.type({F32}), flush, [&](Real x) { return binary_logarithm(x, !flush); });
}

void lower_ex2(Statement& s) {
  const DataType type = take_any_float(s);
  const bool flush = !is_half(type) && s.take("ftz");
  if (is_bfloat(type) && !flush) s.invalid("ex2 of bf16 needs .ftz");
  lower_function(s, type, false, [&](Real x) { return x.apply(Op::Exp2).flushed(flush); });
  s.costs_as(cost_of_approximation(type, flush));
}

void lower_tanh(Statement& s) { lower_function(s, take_any_float(s), false, hyperbolic_tangent); }

void lower_rsqrt(Statement& s) {
  const DataType type = s.type({F32, F64});
  const bool flush = s.take("ftz");
  lower_function(s, type, flush, [&](Real x) {
    if (type == F32) return x.apply(Op::Rsqrt);
    return flush ? on_upper_word(x, exact_rsqrt) : exact_rsqrt(x);
  });
}

}  // namespace softwarp::ptx::lower
