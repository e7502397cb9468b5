#include "ptx/lower/arithmetic/formats.h"

#include <cmath>

#include "ir/intrinsic.h"

namespace softwarp::ptx::lower {
namespace {

using ir::FloatFormat;
using ir::kSingle;
using ir::Op;
using ir::Rounding;
using enum DataType;

// A format whose exponents f16 covers is an f16 times a power of two.
Real unpack_minifloat(FloatFormat format, Word code) {
  const Word magnitude = code & (format.sign() - 1);
  const Word sign = (code & format.sign()) << (ir::kHalf.bits() - format.bits());
  const Word half = sign | magnitude << (ir::kHalf.fraction_bits - format.fraction_bits);
  const Real scaled = Real(half).apply(Op::FromHalf);
  if (format == ir::kE5M2) return scaled;
  const Real value = scaled * std::ldexp(1.0, ir::kHalf.bias() - format.bias());
  if (format.top == FloatFormat::Top::Numbers) return value;
  return value.unless(magnitude.equals(format.nan()), ir::imm32(kSingle.nan()));
}

// Drops the low `count` bits of an f32, rounding its magnitude.
Word drop_bits(Word bits, uint32_t count, Rounding rounding) {
  if (rounding == Rounding::Zero) return bits >> count;
  if (rounding == Rounding::Nearest) {
    return (bits + low_bits(count - 1) + bits.field(count, 1)) >> count;
  }
  const Word negative = bits.field(31, 1, true);
  return (bits + ((rounding == Rounding::Down ? negative : ~negative) & low_bits(count))) >> count;
}

Word pack_minifloat(FloatFormat format, Real value) {
  const uint32_t dropped = kSingle.fraction_bits - format.fraction_bits;
  const Real magnitude =
      value.abs().apply(Op::Min, value.like(ir::decode(format, format.largest())));
  const Word normal = drop_bits(magnitude.bits(), dropped, Rounding::Nearest) -
                      (kSingle.bias() - format.bias()) * format.min_normal();
  // The last bit of this number is worth the format's least denormal.
  const Real anchor =
      value.like(std::ldexp(1.0, format.min_exponent() + static_cast<int>(dropped)));
  const Word denormal = (magnitude + anchor).bits() - anchor;
  const Word code = (magnitude < std::ldexp(1.0, format.min_exponent())).select(denormal, normal);
  const Word sign = value.bits() >> 31 << (format.bits() - 1);
  return value.is_nan().select(ir::imm32(format.nan()), code | sign);
}

Word pack_by_call(DataType type, Real value, Rounding rounding) {
  ir::Builder& builder = value.bits().builder();
  const auto format = is_half(type) ? ir::ShortFloat::Half : ir::ShortFloat::Bfloat;
  const ir::Value code = builder.call(ir::Intrinsic::round_to_short_float,
                                      {value.to(ir::Type::F64)}, {.format = format})[0];
  builder.last().rounding = rounding;
  return {builder, code};
}

}  // namespace

DataType element_of(DataType type) {
  constexpr DataType kPairs[][2] = {
      {F16x2, F16},   {BF16x2, BF16}, {F32x2, F32},   {E4M3x2, E4M3},   {E5M2x2, E5M2},
      {E2M3x2, E2M3}, {E3M2x2, E3M2}, {E2M1x2, E2M1}, {UE8M0x2, UE8M0}, {E4M3x4, E4M3},
      {E5M2x4, E5M2}, {E2M3x4, E2M3}, {E3M2x4, E3M2}, {E2M1x4, E2M1},   {S2F6x2, S8}};
  for (const auto& [pair, element] : kPairs) {
    if (type == pair) return element;
  }
  return type;
}

FloatFormat format_of(DataType type) {
  constexpr std::pair<DataType, FloatFormat> kFormats[] = {
      {F16, ir::kHalf},   {BF16, ir::kBfloat}, {TF32, ir::kTensorFloat},
      {F64, ir::kDouble}, {E4M3, ir::kE4M3},   {E5M2, ir::kE5M2},
      {E2M3, ir::kE2M3},  {E3M2, ir::kE3M2},   {E2M1, ir::kE2M1}};
  for (const auto& [element, format] : kFormats) {
    if (element_of(type) == element) return format;
  }
  return kSingle;
}

Real unpack(DataType type, Word packed, uint32_t index, bool flush) {
  const DataType element = element_of(type);
  if (element == BF16) return Real(index == 0 ? packed << 16 : packed & 0xffff0000).flushed(flush);
  const Word code = packed >> (index * bits_of(type) / 2);
  if (element == F64) return Real(code);
  if (element == F32) return Real(code.low()).flushed(flush);
  if (element != F16) return unpack_minifloat(format_of(type), code);
  const Word kept =
      flush ? (code & ir::kHalf.infinity()).equals(0).select(code & ir::kHalf.sign(), code) : code;
  return Real(kept).apply(Op::FromHalf);
}

Word pack(DataType type, Real value, Rounding rounding) {
  const FloatFormat format = format_of(type);
  if (format == kSingle || format == ir::kDouble) {
    return value.to(ir_type(element_of(type)), rounding).bits();
  }
  if (format.bits() <= 8) return pack_minifloat(format, value);
  if (value.type() == ir::Type::F64) return pack_by_call(type, value, rounding);
  if (format == ir::kHalf && rounding == Rounding::Nearest) return value.apply(Op::ToHalf).bits();
  const Word code = format == ir::kHalf
                        ? pack_by_call(type, value, rounding)
                        : drop_bits(value.bits(), kSingle.bits() - format.bits(), rounding);
  return value.is_nan().select(ir::imm32(format.nan()), code);
}

Word without_negatives(DataType type, Word code) {
  return (code < format_of(type).sign()).select(code, code.like(0));
}

Word without_infinity(DataType type, Word code) {
  const FloatFormat format = format_of(type);
  return (code & (format.sign() - 1)).equals(format.infinity()).select(code - 1, code);
}

Real flush_result(Real result, Real doubled) {
  return result.unless(doubled.abs() < 0x1p-125, result * 0.0);
}

}  // namespace softwarp::ptx::lower
