#include "ptx/lower/arithmetic/word.h"

#include <algorithm>

#include "ir/fold.h"
#include "ir/number_format.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using ir::Type;
using ir::Value;

Type integer_type(ir::Width width, bool is_signed) {
  if (!is_signed) return ir::unsigned_type(width);
  return width == ir::Width::B64 ? Type::S64 : Type::S32;
}

// Whether `x op operand` is x.
bool is_neutral(Op op, Value operand) {
  if (op == Op::And) return operand == ir::imm_like(operand, ~uint64_t{0});
  const bool ignores_zero = op == Op::Add || op == Op::Sub || op == Op::Or || op == Op::Xor ||
                            op == Op::Shl || op == Op::Shr;
  return ignores_zero && operand == ir::imm_like(operand, 0);
}

}  // namespace

Word Word::apply(Op op, Value other, bool is_signed) const {
  if (is_constant() && other.is_constant && !is_signed) {
    const ir::Instruction unsigned_op{
        .op = op, .type = ir::unsigned_type(value_.width), .results = {value_}};
    if (const auto folded = ir::evaluate(unsigned_op, {{constant(), other.bits}}))
      return like(*folded);
  }
  if (is_neutral(op, other)) return *this;
  const bool commutes = op == Op::Add || op == Op::And || op == Op::Or || op == Op::Xor;
  if (commutes && is_neutral(op, value_)) return with(other);
  return with(builder_->op(op, integer_type(value_.width, is_signed), {value_, other}));
}

Word Word::compare(ir::Comparison comparison, Value other, bool is_signed) const {
  if (is_constant() && other.is_constant && comparison == ir::Comparison::Eq) {
    return with(ir::imm_pred(constant() == other.bits));
  }
  return with(builder_->compare(comparison, integer_type(value_.width, is_signed), value_, other));
}

Word Word::clamp(int64_t low, int64_t high) const {
  return apply(Op::Max, like(low), true).apply(Op::Min, like(high), true);
}

Word Word::saturate(uint32_t bits, bool is_signed) const {
  const auto high = static_cast<int64_t>(low_bits(is_signed ? bits - 1 : bits));
  return clamp(is_signed ? -high - 1 : 0, high);
}

Word Word::field(uint32_t position, uint32_t bits, bool is_signed) const {
  if (is_signed) {
    return (*this << (size() - position - bits)).apply(Op::Shr, ir::imm32(size() - bits), true);
  }
  const Word shifted = *this >> position;
  return position + bits >= size() ? shifted : shifted & low_bits(bits);
}

Word Word::select(Value if_true, Value if_false) const {
  if (is_constant()) return with(constant() != 0 ? if_true : if_false);
  return with(builder_->select(value_, if_true, if_false));
}

Real Real::like(double number) const {
  return {bits_.builder(),
          type() == Type::F64 ? ir::imm_f64(number) : ir::imm_f32(static_cast<float>(number))};
}

Real Real::apply(Op op, ir::Rounding rounding) const {
  return {bits_.builder(), bits_.builder().op(op, type(), {bits_}, rounding)};
}

Real Real::apply(Op op, Value other) const {
  return {bits_.builder(), bits_.builder().op(op, type(), {bits_, other})};
}

Real Real::fma(Value factor, Value term) const {
  return {bits_.builder(), bits_.builder().op(Op::Fma, type(), {bits_, factor, term})};
}

Real Real::to(Type other, ir::Rounding rounding) const {
  if (other == type()) return *this;
  return {bits_.builder(), bits_.builder().convert(other, type(), bits_, rounding)};
}

Word Real::compare(ir::Comparison comparison, Value other) const {
  return bits_.with(bits_.builder().compare(comparison, type(), bits_, other));
}

Real Real::with_sign_of(Real other) const {
  return Real((bits_ & ~sign_bit()) | (other.bits() & sign_bit()));
}

Real Real::flushed(bool flush) const {
  if (!flush) return *this;
  if (!bits_.is_constant()) return apply(Op::FlushDenormal);
  const bool is_denormal = (bits_.constant() & ir::kSingle.infinity()) == 0;
  return is_denormal ? Real(bits_ & sign_bit()) : *this;
}

}  // namespace softwarp::ptx::lower
