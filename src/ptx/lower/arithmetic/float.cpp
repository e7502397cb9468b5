// Floating-point instructions with exact results.
#include <vector>

#include "ptx/lower/arithmetic/approximations.h"
#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"
#include "ptx/lower/arithmetic/rounded.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Comparison;
using ir::Op;
using ir::Rounding;
using enum DataType;

std::vector<Value> read_sources(Statement& s, DataType type) {
  std::vector<Value> sources;
  for (size_t i = 1; i < s.operand_count(); ++i) sources.push_back(s.read(s[i], type));
  return sources;
}

bool take_flush(Statement& s, DataType type) {
  return (element_of(type) == F32 || is_half(type)) && s.take("ftz");
}

Real read_real(Statement& s, size_t index, DataType type, bool flush) {
  return unpack(type, read_word(s, index, type), 0, flush);
}

Clamp take_clamp(Statement& s, Op op, DataType type) {
  if (op == Op::Fma && is_short_float(type) && take_since(s, "relu", 80, 70)) return Clamp::Relu;
  return (type == F32 || is_half(type)) && s.take("sat") ? Clamp::Saturate : Clamp::None;
}

void check_arithmetic_type(const Statement& s, Op op, DataType type) {
  check_type(s, type, is_short_float(type) || is_one_of(type, {F32, F32x2, F64}));
  if (is_half(type)) s.require(53, 42);
  if (is_bfloat(type)) op == Op::Fma ? s.require(80, 70) : s.require(90, 78);
  if (type == F32x2) s.require(100, 86);
}

// add.f32.f16 and its kin: all sources but the last have the narrow type.
std::vector<Value> read_mixed_sources(Statement& s, DataType narrow) {
  check_type(s, narrow, narrow == F16 || narrow == BF16);
  s.require(100, 86);
  const size_t last = s.operand_count() - 1;
  std::vector<Value> sources;
  for (size_t i = 1; i <= last; ++i)
    sources.push_back(read_real(s, i, i < last ? narrow : F32, false));
  return sources;
}

// fma.oob gives zero where a factor is the NaN that a tensor copy writes out of bounds.
Value zero_where_out_of_bounds(DataType type, Word result, Word a, Word b) {
  constexpr uint32_t kOutOfBounds = 0x7ff7;
  return join_elements(type, [&](uint32_t index) {
    const Word in_a = a.field(16 * index, 15).equals(kOutOfBounds);
    const Word in_either = in_a | b.field(16 * index, 15).equals(kOutOfBounds);
    return in_either.select(imm32(0), result.field(16 * index, 16));
  });
}

Real divide(Statement& s, Real a, Real b, Rounding rounding, bool flush) {
  const auto quotient = [&](Real dividend) {
    return Real(s, s.op(Op::Div, a.type(), {dividend, b}, rounding));
  };
  const Real result = quotient(a);
  return flush ? flush_result(result, quotient(a + a)) : result;
}

}  // namespace

void lower_float_arithmetic(Statement& s, Op op, DataType type) {
  s.costs_as(op);
  check_arithmetic_type(s, op, type);
  s.expect_operands(op == Op::Fma ? 4 : 3);
  // Before PTX ISA 3.2, mad.f32 needed no rounding modifier.
  const bool is_old_mad = s.name() == "mad" && type == F32 && s.header().version < 32;
  const std::optional<Rounding> rounding =
      op == Op::Fma && !is_old_mad ? expect_rounding(s) : take_rounding(s);
  FloatMode mode{type, rounding.value_or(Rounding::Nearest)};
  if (is_short_float(type) && mode.rounding != Rounding::Nearest) {
    if (op != Op::Fma || !is_bfloat(type)) s.invalid("16-bit arithmetic rounds only to nearest");
    s.lack("a rounding that the ISA does not describe");
    mode.rounding = Rounding::Nearest;
  }
  mode.clamp = take_clamp(s, op, type);
  const bool may_mix = type == F32 && op != Op::Mul && s.name() != "mad";
  if (const std::optional<DataType> narrow = may_mix ? s.take_type() : std::nullopt) {
    return s.write(s[0], type, emit_rounded(s, op, mode, read_mixed_sources(s, *narrow)));
  }
  const bool zeroes = op == Op::Fma && is_short_float(type) && take_since(s, "oob", 90, 81);
  mode.flush = !zeroes && take_flush(s, type);
  const std::vector<Value> sources = read_sources(s, type);
  Value result = !rounding && !is_old_mad && s.may_contract()
                     ? emit_contractible(s, op, mode, sources)
                     : emit_rounded(s, op, mode, sources);
  if (zeroes)
    result = zero_where_out_of_bounds(type, {s, result}, {s, sources[0]}, {s, sources[1]});
  s.write(s[0], type, result);
}

void lower_fma(Statement& s) { lower_float_arithmetic(s, Op::Fma, s.type()); }

void lower_float_sign(Statement& s, Op op, DataType type) {
  check_type(s, type, is_short_float(type) || type == F32 || type == F64);
  if (is_half(type)) s.require(53, op == Op::Neg ? 60 : 65);
  if (is_bfloat(type)) s.require(80, 70);
  s.expect_operands(2);
  if (!is_short_float(type)) s.costs_as(CostClass::Free);
  const FloatMode mode{.type = type, .flush = take_flush(s, type)};
  const std::vector<Value> sources = read_sources(s, type);
  if (op == Op::Neg) {
    // The assembler fuses through a negation, except one of bf16.
    const bool may_fuse = s.may_contract() && !is_bfloat(type);
    return s.write(s[0], type, (may_fuse ? emit_contractible : emit_rounded)(s, op, mode, sources));
  }
  s.write(s[0], type, join_elements(type, [&](uint32_t index) {
            return pack(type, unpack(type, {s, sources[0]}, index, mode.flush).abs());
          }));
}

void lower_float_extremum(Statement& s, Op op, DataType type) {
  check_type(s, type, is_short_float(type) || type == F32 || type == F64);
  if (is_short_float(type)) s.require(80, 70);
  s.expect_operands(3, type == F32 ? 4 : 3);
  const bool has_three = s.operand_count() == 4;
  if (has_three) s.require(100, 88);
  const bool flush = take_flush(s, type);
  const bool keeps_nan = type != F64 && take_since(s, "NaN", 80, 70);
  const bool xor_sign = type != F64 && !has_three && take_since(s, "xorsign", 86, 72);
  if (xor_sign) s.expect("abs");
  const bool magnitudes = xor_sign || (has_three && s.take("abs"));
  const std::vector<Value> sources = read_sources(s, type);
  const Value nan = imm32(ir::kSingle.nan());

  s.write(
      s[0], type, join_elements(type, [&](uint32_t index) {
        const auto source = [&](size_t i) { return unpack(type, {s, sources[i]}, index, flush); };
        Real result = magnitudes ? source(0).abs() : source(0);
        for (size_t i = 1; i < sources.size(); ++i) {
          const Real other = magnitudes ? source(i).abs() : source(i);
          const Real chosen = result.apply(op, other);
          result =
              keeps_nan ? chosen.unless(result.compare(Comparison::Unordered, other), nan) : chosen;
        }
        const Word code = pack(type, result);
        if (!xor_sign) return code;
        const Word signs = (Word(s, sources[0]) ^ sources[1]) >> (16 * index);
        return result.is_nan().select(code, code | (signs & format_of(type).sign()));
      }));
}

void lower_float_division(Statement& s, DataType type) {
  check_type(s, type, type == F32 || type == F64);
  s.expect_operands(3);
  const bool flush = take_flush(s, type);
  const Real a = read_real(s, 1, type, flush);
  const Real b = read_real(s, 2, type, flush);
  s.costs_as(s.has("approx") || s.has("full") ? CostClass::ReducedSpecial : CostClass::Division);
  if (type == F32 && s.take("approx")) {
    // The GPU multiplies by a reciprocal that has no denormals, so a large divisor is infinite.
    const Real quotient = a / b.unless(b.abs() > 0x1p126, b * 4.0);
    s.write(s[0], type, quotient.flushed(flush));
  } else if (type == F32 && s.take("full")) {
    s.write(s[0], type, (a / b).flushed(flush));
  } else {
    s.write(s[0], type, divide(s, a, b, expect_rounding(s), flush));
  }
}

void lower_rcp(Statement& s) {
  const DataType type = s.type({F32, F64});
  s.expect_operands(2);
  const bool approximate = s.take("approx");
  const bool flush = s.take("ftz");
  s.costs_as(approximate ? cost_of_approximation(type, flush) : CostClass::Division);
  const Real a = read_real(s, 1, type, flush);
  if (approximate && type == F64) {
    if (!flush) s.invalid("rcp.approx.f64 needs .ftz");
    return s.write(s[0], type, on_upper_word(a, [](Real x) { return x.like(1) / x; }));
  }
  const Rounding rounding = approximate ? Rounding::Nearest : expect_rounding(s);
  const Real result = divide(s, a.like(1), a, rounding, false);
  // Only a number above 2^126 has a denormal reciprocal, and its neighbour's does not round up.
  s.write(s[0], type, result.flushed(flush && type == F32));
}

void lower_sqrt(Statement& s) {
  const DataType type = s.type({F32, F64});
  s.expect_operands(2);
  const bool approximate = type == F32 && s.take("approx");
  const Rounding rounding = approximate ? Rounding::Nearest : expect_rounding(s);
  const bool flush = take_flush(s, type);
  s.costs_as(approximate ? cost_of_approximation(type, flush) : CostClass::Division);
  s.write(s[0], type, read_real(s, 1, type, flush).apply(Op::Sqrt, rounding));
}

void lower_copysign(Statement& s) {
  const DataType type = s.type({F32, F64});
  s.expect_operands(3);
  const Real sign = read_real(s, 1, type, false);
  s.write(s[0], type, read_real(s, 2, type, false).with_sign_of(sign));
}

void lower_testp(Statement& s) {
  enum Test : uint8_t { kFinite, kInfinite, kNumber, kNan, kNormal, kSubnormal };
  const DataType type = s.type({F32, F64});
  const size_t test =
      s.expect_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  s.expect_operands(2);
  const ir::FloatFormat format = format_of(type);
  const Word magnitude = read_word(s, 1, type) & (format.sign() - 1);
  const auto is_subnormal = [&] { return magnitude - 1 < format.min_normal() - 1; };
  const auto holds = [&] {
    switch (test) {
      case kFinite:
        return magnitude < format.infinity();
      case kInfinite:
        return magnitude.equals(format.infinity());
      case kNumber:
        return magnitude < format.infinity() + 1;
      case kNan:
        return magnitude.like(format.infinity()) < magnitude;
      case kNormal:
        return (magnitude < format.infinity()) & ~is_subnormal();
      default:
        return is_subnormal();
    }
  };
  s.write_predicate(s[0], holds());
}

}  // namespace softwarp::ptx::lower
