// Moves numbers between f32 and the formats that the IR lacks. A code is zero-extended.
#pragma once

#include "ir/number_format.h"
#include "ptx/data_type.h"
#include "ptx/lower/arithmetic/word.h"

namespace softwarp::ptx::lower {

// The type of one element of f16x2, e4m3x2 and so on; any other type is its own.
DataType element_of(DataType type);
inline uint32_t element_count(DataType type) {
  if (type >= DataType::E4M3x4 && type <= DataType::E2M1x4) return 4;
  return element_of(type) == type ? 1 : 2;
}
// Of the element of a floating-point type other than ue8m0.
ir::FloatFormat format_of(DataType type);

inline bool is_half(DataType type) { return element_of(type) == DataType::F16; }
inline bool is_bfloat(DataType type) { return element_of(type) == DataType::BF16; }
inline bool is_short_float(DataType type) { return is_half(type) || is_bfloat(type); }

// The exact value of element `index`: an f64 for that type, else an f32. `flush` drops denormals.
Real unpack(DataType type, Word packed, uint32_t index = 0, bool flush = false);
// The code of an f32 or f64 in the element's format. Formats of 8 bits or fewer round to nearest
// and saturate.
Word pack(DataType type, Real value, ir::Rounding rounding = ir::Rounding::Nearest);

// Joins the codes that `element` gives for the indices of a type's elements.
template <class Element>
Word join_elements(DataType type, Element element) {
  Word all = element(0);
  if (type == DataType::F32x2) return all.with(all.builder().join_halves(all, element(1)));
  const uint32_t count = element_count(type);
  for (uint32_t index = 1; index < count; ++index)
    all = all | element(index) << (index * bits_of(type) / count);
  return all;
}

// What .relu and .satfinite do to a code whose NaN is canonical.
Word without_negatives(DataType type, Word code);
Word without_infinity(DataType type, Word code);

// The GPU flushes a result that is too small even with an unlimited exponent. `doubled` is the same
// operation's result at twice the scale, where no bit has been lost yet.
Real flush_result(Real result, Real doubled);

}  // namespace softwarp::ptx::lower
