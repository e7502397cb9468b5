// The floating-point formats of PTX, described by their fields.
#pragma once

#include <cstdint>

#include "ir/ir.h"

namespace softwarp::ir {

struct FloatFormat {
  // What the largest exponent field stands for.
  enum class Top : uint8_t { InfinityAndNans, OneNan, Numbers };

  uint8_t exponent_bits = 0;
  uint8_t fraction_bits = 0;
  Top top = Top::InfinityAndNans;

  constexpr int bits() const { return 1 + exponent_bits + fraction_bits; }
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int min_exponent() const { return 1 - bias(); }
  constexpr uint64_t sign() const { return uint64_t{1} << (bits() - 1); }
  constexpr uint64_t min_normal() const { return uint64_t{1} << fraction_bits; }
  constexpr uint64_t one() const { return bias() * min_normal(); }
  constexpr uint64_t infinity() const { return sign() - min_normal(); }
  // The NaN that the GPU makes; a format without NaNs takes its largest number instead.
  constexpr uint64_t nan() const { return sign() - 1; }
  constexpr uint64_t largest() const {
    if (top == Top::InfinityAndNans) return infinity() - 1;
    return top == Top::OneNan ? nan() - 1 : nan();
  }
  bool operator==(const FloatFormat&) const = default;
};

inline constexpr FloatFormat kE2M1{2, 1, FloatFormat::Top::Numbers};
inline constexpr FloatFormat kE2M3{2, 3, FloatFormat::Top::Numbers};
inline constexpr FloatFormat kE3M2{3, 2, FloatFormat::Top::Numbers};
inline constexpr FloatFormat kE4M3{4, 3, FloatFormat::Top::OneNan};
inline constexpr FloatFormat kE5M2{5, 2};
inline constexpr FloatFormat kHalf{5, 10};
inline constexpr FloatFormat kBfloat{8, 7};
inline constexpr FloatFormat kTensorFloat{8, 10};
inline constexpr FloatFormat kSingle{8, 23};
inline constexpr FloatFormat kDouble{11, 52};

// Names a 16-bit format in the options of an intrinsic.
enum class ShortFloat : uint8_t { Half, Bfloat };
constexpr FloatFormat format_of(ShortFloat name) {
  return name == ShortFloat::Half ? kHalf : kBfloat;
}

// The value of a code of at most 32 bits.
double decode(FloatFormat format, uint64_t code);

// The code of `value`, rounded once. The format has infinities; a NaN keeps its sign and the top
// of its payload.
uint64_t encode(FloatFormat format, double value, Rounding rounding);

}  // namespace softwarp::ir
