// cvt among the integers, f16, bf16, f32 and f64.
#include "ptx/lower/arithmetic/convert_narrow.h"
#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using ir::Rounding;
using ir::Type;
using enum DataType;

bool is_whole(DataType type) { return is_integer(type) || type == U8 || type == S8; }
bool is_scalar(DataType type) { return is_whole(type) || is_one_of(type, {F16, BF16, F32, F64}); }
uint64_t largest(DataType type) { return low_bits(bits_of(type) - (is_signed(type) ? 1 : 0)); }

std::optional<Rounding> take_integer_rounding(Statement& s) {
  const std::optional<size_t> choice = s.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (choice) s.costs_as(Op::RoundToInteger);
  return as_rounding(choice);
}

Word between_integers(Statement& s, DataType to, DataType from, Word a) {
  const bool may_be_low = is_signed(from) && (!is_signed(to) || bits_of(to) < bits_of(from));
  const bool may_be_high = largest(to) < largest(from);
  if ((may_be_low || may_be_high) && s.take("sat")) {
    if (may_be_low) a = a.apply(Op::Max, a.like(is_signed(to) ? ~largest(to) : 0), true);
    if (may_be_high) a = a.apply(Op::Min, a.like(largest(to)), is_signed(from));
  }
  return bits_of(to) == 64 ? a.widen(is_signed(from)) : a.low();
}

Word float_to_integer(Statement& s, DataType to, DataType from, Word code) {
  const std::optional<Rounding> rounding = take_integer_rounding(s);
  if (!rounding) s.invalid("a conversion to an integer needs .rni, .rzi, .rmi or .rpi");
  if (from != BF16) s.take("sat");  // the result is clamped with or without it
  Real a = unpack(from, code, 0, from == F32 && s.take("ftz"));
  if (rounding != Rounding::Zero) a = a.apply(Op::RoundToInteger, *rounding);
  if (bits_of(to) >= 32) return {s, s.convert(ir_type(to), a.type(), a)};
  const Word result =
      Word(s, s.convert(Type::S32, a.type(), a)).saturate(bits_of(to), is_signed(to));
  return from == F64 ? a.is_nan().select(imm32(1U << (bits_of(to) - 1)), result) : result;
}

Word integer_to_float(Statement& s, DataType to, DataType from, Word a) {
  Rounding rounding = expect_rounding(s);
  // AVX2 converts unsigned numbers with a subtraction, which gives -0 when it rounds down.
  if (!is_signed(from) && rounding == Rounding::Down) rounding = Rounding::Zero;
  if (to == F32) s.take("ftz");  // no integer is a denormal
  const Type source = ir_type(from);
  Real value(a);
  if (to == BF16 && bits_of(from) > 16) {
    // Rounded to odd, so that it can be rounded again.
    const Word cut(s, s.convert(Type::F32, source, a, Rounding::Zero));
    const Word exact = a.compare(ir::Comparison::Eq, s.convert(source, Type::F32, cut));
    value = Real(exact.select(cut, cut | 1));
  } else {
    // What f32 cannot hold exactly is beyond the range of f16.
    const Rounding first = is_short_float(to) ? Rounding::Nearest : rounding;
    value = Real(s, s.convert(to == F64 ? Type::F64 : Type::F32, source, a, first));
  }
  if (to != BF16 && s.take("sat")) value = value.apply(Op::Saturate);
  return pack(to, value, rounding);
}

Rounding take_float_rounding(Statement& s, DataType to, DataType from) {
  if (bits_of(to) < bits_of(from)) return expect_rounding(s);
  const bool may_round = to != from && (to == BF16 || from == BF16);
  return (may_round ? take_rounding(s) : std::nullopt).value_or(Rounding::Nearest);
}

// The f32 of an f16, but a NaN keeps its sign and payload.
Real half_with_payload(Word code) {
  const Real value = unpack(F16, code);
  const Word sign = code >> 15 << 31;
  return value.unless(value.is_nan(), sign | code << 13 | ir::kSingle.infinity());
}

Word between_floats(Statement& s, DataType to, DataType from, Word code) {
  const bool flush = (to == F32 || from == F32) && s.take("ftz");
  const bool saturate = to != BF16 && from != BF16 && s.take("sat");
  const std::optional<Rounding> to_integer = to == from ? take_integer_rounding(s) : std::nullopt;
  const Rounding rounding = take_float_rounding(s, to, from);
  if (to == from && !flush && !saturate && !to_integer) return code;

  const bool flushes_source = flush && from != F16 && to != F16;
  Real a =
      from == F16 && to == F64 ? half_with_payload(code) : unpack(from, code, 0, flushes_source);
  if (flushes_source && from != F64) a = a.apply(Op::CanonicalNan);
  if (to_integer) a = a.apply(Op::RoundToInteger, *to_integer);
  if (saturate) a = a.apply(Op::Saturate);
  const Word result = pack(to, a, rounding);
  if (!flush || from != F64) return result;
  return flush_result(Real(result), (a + a).to(Type::F32, rounding)).bits();
}

void check_bfloat(const Statement& s, DataType to, DataType from) {
  if (to != BF16 && from != BF16) return;
  const DataType other = to == BF16 ? from : to;
  if (other != F32 || (from == BF16 && s.has("ftz"))) s.require(90, 78);
  s.require(80, to == BF16 ? 70 : 71);
}

}  // namespace

void lower_cvt(Statement& s) {
  const DataType to = s.type();
  const DataType from = s.type();
  s.costs_as(to == F32 || from == F32 ? CostClass::Conversion : CostClass::Free);
  if (to == F64 || from == F64) s.costs_as(CostClass::Special);
  if (!is_scalar(to) || !is_scalar(from) || s.has("relu") || s.has("satfinite")) {
    return lower_narrow_conversion(s, to, from);
  }
  check_bfloat(s, to, from);
  s.expect_operands(2);
  s.check(!s[1].is(OperandKind::Special) || is_whole(to),
          "a special register converts only to an integer");
  const Fit fit = to == BF16 || from == BF16 ? Fit::Exact : Fit::Wider;
  const Word a(s, s.read_any(s[1], from, fit));
  const auto convert = is_float(to) ? (is_float(from) ? between_floats : integer_to_float)
                                    : (is_float(from) ? float_to_integer : between_integers);
  s.write(s[0], to, convert(s, to, from, a), fit);
}

void lower_cvt_pack(Statement& s) {
  s.expect("sat");
  const DataType to = s.type({U16, S16, U8, S8, U4, S4, U2, S2});
  s.type({S32});
  const uint32_t bits = bits_of(to);
  if (bits < 8) s.require(75);
  if (bits < 16) s.type({B32});
  s.expect_operands(bits < 16 ? 4 : 3);
  Word result = bits < 16 ? Word(s, s.read(s[3], B32, Fit::Wider)) : Word(s, imm32(0));
  for (const size_t index : {1, 2}) {
    const Word element(s, s.read(s[index], S32, Fit::Wider));
    result = result << bits | (element.saturate(bits, is_signed(to)) & low_bits(bits));
  }
  s.write(s[0], U32, result, Fit::Wider);
}

}  // namespace softwarp::ptx::lower
