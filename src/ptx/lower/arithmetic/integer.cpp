// Integer arithmetic. Instructions that also take floats start here.
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using enum DataType;

enum class Part : uint8_t { Low, High, Wide };

DataType twice_as_wide(DataType type) {
  if (bits_of(type) == 16) return is_signed(type) ? S32 : U32;
  return is_signed(type) ? S64 : U64;
}

Word on_halves(Op op, DataType type, Word a, Word b, bool relu) {
  const bool sign = type == S16x2;
  const auto half = [&](uint32_t position) {
    const Word result = a.field(position, 16, sign).apply(op, b.field(position, 16, sign), sign);
    return relu ? result.apply(Op::Max, imm32(0), true) : result;
  };
  const Word low = half(0) & 0xffff;
  return low | half(16) << 16;
}

Word saturating(Op op, Word a, Word b) {
  return a.widen(true).apply(op, b.widen(true)).saturate(32, true).low();
}

// a + b + carry, where a subtraction adds the complement and a set flag means no borrow.
Word with_carry(Statement& s, Op op, Word a, Word b, bool reads_carry) {
  const bool writes_carry = take_since(s, "cc", 0, a.size() == 64 ? 43 : 0);
  if (!reads_carry) {
    const Word result = a.apply(op, b);
    if (writes_carry) s.write_carry(op == Op::Add ? result < a : a.compare(ir::Comparison::Ge, b));
    return result;
  }
  const Word partial = a + (op == Op::Add ? b : ~b);
  const Word result = partial + s.select(s.read_carry(), a.like(1), a.like(0));
  if (writes_carry) s.write_carry((partial < a) | (result < partial));
  return result;
}

void lower_sum(Statement& s, Op op) {
  s.costs_as(op);
  const DataType type = s.type();
  if (is_float(type)) return lower_float_arithmetic(s, op, type);
  const bool packed = kind_of(type) == TypeKind::Packed && op == Op::Add;
  check_type(s, type, is_integer(type) || packed);
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  const Word b = read_word(s, 2, type);
  if (packed) {
    s.require(90, 80);
    s.write(s[0], type, on_halves(op, type, a, b, false));
  } else if (type == S32 && s.take("sat")) {
    s.write(s[0], type, saturating(op, a, b));
  } else {
    s.write(s[0], type, bits_of(type) == 16 ? a.apply(op, b) : with_carry(s, op, a, b, false));
  }
}

Word product(Statement& s, DataType type, Part part) {
  s.costs_as(Op::Mul);
  check_type(s, type, is_integer(type) && (part != Part::Wide || bits_of(type) < 64));
  const Word a = read_word(s, 1, type);
  const Word b = read_word(s, 2, type);
  const bool sign = is_signed(type);
  if (bits_of(type) == 16) return part == Part::High ? a * b >> 16 : a * b;
  if (part == Part::Wide) return a.widen(sign) * b.widen(sign);
  return part == Part::Low ? a * b : a.apply(Op::MulHigh, b, sign);
}

Word product_24(Statement& s, DataType type, bool high) {
  s.costs_as(Op::Mul);
  const bool sign = is_signed(type);
  const Word a = read_word(s, 1, type).field(0, 24, sign);
  const Word b = read_word(s, 2, type).field(0, 24, sign);
  return high ? (a.widen(sign) * b.widen(sign) >> 16).low() : a * b;
}

void lower_extremum(Statement& s, Op op) {
  s.costs_as(op);
  const DataType type = s.type();
  if (is_float(type)) return lower_float_extremum(s, op, type);
  const bool packed = kind_of(type) == TypeKind::Packed;
  check_type(s, type, is_integer(type) || packed);
  s.expect_operands(3);
  const bool relu = (type == S32 || type == S16x2) && take_since(s, "relu", 90, 80);
  const Word a = read_word(s, 1, type);
  const Word b = read_word(s, 2, type);
  if (packed) {
    s.require(90, 80);
    return s.write(s[0], type, on_halves(op, type, a, b, relu));
  }
  const Word result = a.apply(op, b, is_signed(type));
  s.write(s[0], type, relu ? result.apply(Op::Max, imm32(0), true) : result);
}

void lower_sign(Statement& s, Op op) {
  const DataType type = s.type();
  if (is_float(type)) return lower_float_sign(s, op, type);
  check_type(s, type, is_integer(type) && is_signed(type));
  s.expect_operands(2);
  s.write(s[0], type, s.op(op, ir_type(type), {s.read(s[1], type)}));
}

void lower_quotient(Statement& s, Op op, DataType type) {
  s.costs_as(op);
  check_type(s, type, is_integer(type));
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, a.apply(op, s.read(s[2], type), is_signed(type)));
}

DataType take_type_with_carry(Statement& s) {
  const DataType type = s.type({U16, S16, U32, S32, U64, S64});
  if (bits_of(type) == 16) s.lack("a carry into 16 bits");
  s.check(bits_of(type) > 16 || !s.has("cc"), "16 bits give no carry");
  return type;
}

void lower_sum_with_carry(Statement& s, Op op) {
  s.costs_as(op);
  const DataType type = take_type_with_carry(s);
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, with_carry(s, op, a, read_word(s, 2, type), true));
}

// The elements of `a` times the bytes of `b` from `first_byte` on.
void lower_dot_product(Statement& s, uint32_t count, uint32_t first_byte) {
  s.costs_as(Op::Mul);
  const DataType a_type = s.type({U32, S32});
  const DataType b_type = s.type({U32, S32});
  s.expect_operands(4);
  const Word a = read_word(s, 1, a_type);
  const Word b = read_word(s, 2, b_type);
  Word sum = read_word(s, 3, U32);
  const uint32_t bits = 32 / count;
  for (uint32_t i = 0; i < count; ++i) {
    const Word element = a.field(i * bits, bits, is_signed(a_type));
    sum = sum + element * b.field((first_byte + i) * 8, 8, is_signed(b_type));
  }
  s.write(s[0], U32, sum);
}

}  // namespace

void lower_add(Statement& s) { lower_sum(s, Op::Add); }
void lower_sub(Statement& s) { lower_sum(s, Op::Sub); }
void lower_addc(Statement& s) { lower_sum_with_carry(s, Op::Add); }
void lower_subc(Statement& s) { lower_sum_with_carry(s, Op::Sub); }
void lower_min(Statement& s) { lower_extremum(s, Op::Min); }
void lower_max(Statement& s) { lower_extremum(s, Op::Max); }
void lower_abs(Statement& s) { lower_sign(s, Op::Abs); }
void lower_neg(Statement& s) { lower_sign(s, Op::Neg); }
void lower_rem(Statement& s) { lower_quotient(s, Op::Rem, s.type()); }
void lower_dp4a(Statement& s) { lower_dot_product(s, 4, 0); }
void lower_dp2a(Statement& s) { lower_dot_product(s, 2, 2 * s.expect_one_of({"lo", "hi"})); }

void lower_div(Statement& s) {
  const DataType type = s.type();
  if (is_float(type)) return lower_float_division(s, type);
  lower_quotient(s, Op::Div, type);
}

void lower_mul(Statement& s) {
  const DataType type = s.type();
  if (is_float(type)) return lower_float_arithmetic(s, Op::Mul, type);
  const auto part = static_cast<Part>(s.expect_one_of({"lo", "hi", "wide"}));
  s.expect_operands(3);
  s.write(s[0], part == Part::Wide ? twice_as_wide(type) : type, product(s, type, part));
  if (part == Part::Wide) s.costs_as(CostClass::Free);  // it joins the sum that makes an address
}

void lower_mad(Statement& s) {
  const DataType type = s.type();
  if (type == F32 || type == F64) return lower_float_arithmetic(s, Op::Fma, type);
  const auto part = static_cast<Part>(s.expect_one_of({"lo", "hi", "wide"}));
  s.expect_operands(4);
  const DataType result = part == Part::Wide ? twice_as_wide(type) : type;
  const Word ab = product(s, type, part);
  const Word c = read_word(s, 3, result);
  if (type == S32 && part == Part::High && s.take("sat")) {
    return s.write(s[0], result, saturating(Op::Add, ab, c));
  }
  const bool may_carry = bits_of(type) > 16 && part != Part::Wide;
  s.write(s[0], result, may_carry ? with_carry(s, Op::Add, ab, c, false) : ab + c);
}

void lower_madc(Statement& s) {
  const DataType type = take_type_with_carry(s);
  s.expect_operands(4);
  const Word ab = product(s, type, static_cast<Part>(s.expect_one_of({"lo", "hi"})));
  s.write(s[0], type, with_carry(s, Op::Add, ab, read_word(s, 3, type), true));
}

void lower_mul24(Statement& s) {
  const DataType type = s.type({U32, S32});
  s.expect_operands(3);
  s.write(s[0], type, product_24(s, type, s.expect_one_of({"lo", "hi"}) == 1));
}

void lower_mad24(Statement& s) {
  const DataType type = s.type({U32, S32});
  s.expect_operands(4);
  const bool high = s.expect_one_of({"lo", "hi"}) == 1;
  const Word ab = product_24(s, type, high);
  const Word c = read_word(s, 3, type);
  s.write(s[0], type, type == S32 && high && s.take("sat") ? saturating(Op::Add, ab, c) : ab + c);
}

void lower_sad(Statement& s) {
  const DataType type = s.type({U16, S16, U32, S32, U64, S64});
  s.expect_operands(4);
  const Word a = read_word(s, 1, type);
  const Word b = read_word(s, 2, type);
  const Word larger = a.apply(Op::Max, b, is_signed(type));
  const Word difference = larger - a.apply(Op::Min, b, is_signed(type));
  s.write(s[0], type, difference + s.read(s[3], type));
}

}  // namespace softwarp::ptx::lower
