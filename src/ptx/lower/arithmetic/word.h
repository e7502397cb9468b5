// IR values with C++ operators, so that a lowering reads like the arithmetic that it emits.
#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace softwarp::ptx::lower {

// Unsigned bits, or a predicate. Operations on constants are folded, shifts are logical and
// clamped, and a number on the right takes the width of the left.
class Word {
 public:
  Word(ir::Builder& builder, ir::Value value) : builder_(&builder), value_(value) {}
  operator ir::Value() const { return value_; }  // NOLINT(google-explicit-constructor)

  ir::Builder& builder() const { return *builder_; }
  uint32_t size() const { return value_.width == ir::Width::B64 ? 64 : 32; }
  bool is_constant() const { return value_.is_constant; }
  uint64_t constant() const { return value_.bits; }
  Word like(uint64_t bits) const { return with(ir::imm_like(value_, bits)); }
  Word with(ir::Value value) const { return {*builder_, value}; }

  Word apply(ir::Op op, ir::Value other, bool is_signed = false) const;
  Word compare(ir::Comparison comparison, ir::Value other, bool is_signed = false) const;

  Word operator+(ir::Value other) const { return apply(ir::Op::Add, other); }
  Word operator-(ir::Value other) const { return apply(ir::Op::Sub, other); }
  Word operator*(ir::Value other) const { return apply(ir::Op::Mul, other); }
  Word operator&(ir::Value other) const { return apply(ir::Op::And, other); }
  Word operator|(ir::Value other) const { return apply(ir::Op::Or, other); }
  Word operator^(ir::Value other) const { return apply(ir::Op::Xor, other); }
  Word operator<<(ir::Value count) const { return apply(ir::Op::Shl, count); }
  Word operator>>(ir::Value count) const { return apply(ir::Op::Shr, count); }
  Word operator<(ir::Value other) const { return compare(ir::Comparison::Lt, other); }
  Word operator+(uint64_t other) const { return *this + like(other); }
  Word operator-(uint64_t other) const { return *this - like(other); }
  Word operator&(uint64_t other) const { return *this & like(other); }
  Word operator|(uint64_t other) const { return *this | like(other); }
  Word operator^(uint64_t other) const { return *this ^ like(other); }
  Word operator<<(uint64_t count) const { return *this << ir::imm32(count); }
  Word operator>>(uint64_t count) const { return *this >> ir::imm32(count); }
  Word operator<(uint64_t other) const { return *this < like(other); }
  Word operator~() const { return *this ^ ~uint64_t{0}; }

  Word equals(uint64_t other) const { return compare(ir::Comparison::Eq, like(other)); }
  Word is_negative() const { return compare(ir::Comparison::Lt, like(0), true); }
  Word at_most(uint64_t limit) const { return apply(ir::Op::Min, like(limit)); }
  // As a signed number.
  Word clamp(int64_t low, int64_t high) const;
  // As a signed number, to the range of an integer type of `bits` bits, fewer than size().
  Word saturate(uint32_t bits, bool is_signed) const;
  // `bits` bits from `position`, extended.
  Word field(uint32_t position, uint32_t bits, bool is_signed = false) const;
  Word widen(bool is_signed) const { return with(builder_->widen(value_, is_signed)); }
  Word low() const { return with(builder_->low_half(value_)); }

  // On a predicate.
  Word select(ir::Value if_true, ir::Value if_false) const;

 private:
  ir::Builder* builder_;
  ir::Value value_;
};

constexpr uint64_t low_bits(uint32_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// An f32 or f64, by its width. Operations round to nearest.
class Real {
 public:
  Real(ir::Builder& builder, ir::Value value) : bits_(builder, value) {}
  explicit Real(Word bits) : bits_(bits) {}
  operator ir::Value() const { return bits_; }  // NOLINT(google-explicit-constructor)

  Word bits() const { return bits_; }
  ir::Type type() const { return bits_.size() == 64 ? ir::Type::F64 : ir::Type::F32; }
  uint64_t sign_bit() const { return uint64_t{1} << (bits_.size() - 1); }
  Real like(double number) const;

  Real apply(ir::Op op, ir::Rounding rounding = ir::Rounding::Nearest) const;
  Real apply(ir::Op op, ir::Value other) const;
  Real fma(ir::Value factor, ir::Value term) const;
  Real to(ir::Type other, ir::Rounding rounding = ir::Rounding::Nearest) const;
  Word compare(ir::Comparison comparison, ir::Value other) const;

  Real operator+(ir::Value other) const { return apply(ir::Op::Add, other); }
  Real operator-(ir::Value other) const { return apply(ir::Op::Sub, other); }
  Real operator*(ir::Value other) const { return apply(ir::Op::Mul, other); }
  Real operator/(ir::Value other) const { return apply(ir::Op::Div, other); }
  Real operator+(double other) const { return *this + like(other); }
  Real operator-(double other) const { return *this - like(other); }
  Real operator*(double other) const { return *this * like(other); }
  Real operator-() const { return apply(ir::Op::Neg); }
  Word operator<(double other) const { return compare(ir::Comparison::Lt, like(other)); }
  Word operator>(double other) const { return compare(ir::Comparison::Gt, like(other)); }

  Real abs() const { return apply(ir::Op::Abs); }
  Word is_nan() const { return compare(ir::Comparison::Unordered, *this); }
  Real with_sign_of(Real other) const;
  // This number, or `other` where the predicate holds.
  Real unless(Word predicate, ir::Value other) const {
    return Real(predicate.select(other, *this));
  }
  // Of an f32, if `flush`: denormals become zeros.
  Real flushed(bool flush = true) const;

 private:
  Word bits_;
};

}  // namespace softwarp::ptx::lower
