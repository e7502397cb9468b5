#include "ir/number_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace softwarp::ir {

double decode(FloatFormat format, uint64_t code) {
  const uint64_t magnitude = code & (format.sign() - 1);
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude <= format.largest()) {
    const int field = static_cast<int>(magnitude >> format.fraction_bits);
    const uint64_t fraction = magnitude % format.min_normal();
    value = std::ldexp(static_cast<double>(fraction + (field == 0 ? 0 : format.min_normal())),
                       std::max(field, 1) - format.bias() - format.fraction_bits);
  } else if (magnitude == format.infinity()) {
    value = std::numeric_limits<double>::infinity();
  }
  return (code & format.sign()) != 0 ? -value : value;
}

uint64_t encode(FloatFormat format, double value, Rounding rounding) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const bool negative = std::signbit(value);
  const uint64_t sign = negative ? format.sign() : 0;
  const int field = static_cast<int>((bits & kDouble.infinity()) >> kDouble.fraction_bits);
  const uint64_t fraction = bits % kDouble.min_normal();
  const int dropped = kDouble.fraction_bits - format.fraction_bits;
  if (std::isinf(value)) return sign | format.infinity();
  if (std::isnan(value)) {
    return sign | format.infinity() | format.min_normal() / 2 | fraction >> dropped;
  }

  const uint64_t significand = fraction + (field == 0 ? 0 : kDouble.min_normal());
  const int exponent = field - kDouble.bias();
  const int shift = std::min(dropped + std::max(format.min_exponent() - exponent, 0), 63);
  const uint64_t unit = uint64_t{1} << shift;
  const uint64_t rest = significand % unit;
  // The hidden bit adds the missing one to the exponent field, and so does a carry.
  uint64_t code = std::max(exponent - format.min_exponent(), 0) * format.min_normal();
  code += significand >> shift;

  const bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  if (rounding == Rounding::Nearest) {
    code += rest + (code & 1) > unit / 2 ? 1 : 0;
  } else if (outward && rest != 0) {
    ++code;
  }
  const bool may_overflow = outward || rounding == Rounding::Nearest;
  return sign | std::min(code, may_overflow ? format.infinity() : format.largest());
}

}  // namespace softwarp::ir
