// The vectors of a tile product. Each holds two rows of a tile, or two terms for one row.
#pragma once

#include "engine/intrinsics/tensor/core_matrix.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {

inline constexpr uint32_t kWidth = 16;
using Floats = Vector<float, kWidth>;
using Halves = Vector<_Float16, kWidth>;
using Ints = Vector<int32_t, kWidth>;
using Shorts = Vector<int16_t, kWidth>;

template <class To, class From>
To convert(From numbers) {
  return __builtin_convertvector(numbers, To);
}

inline Ints bits_of(Floats numbers) { return __builtin_bit_cast(Ints, numbers); }
inline Floats from_bits(Ints bits) { return __builtin_bit_cast(Floats, bits); }

// The two elements at `pair`, eight times.
template <class Result, class Pair>
Result repeat(const void* pair) {
  return __builtin_bit_cast(Result, (Vector<Pair, kWidth / 2>{} + load<Pair>(pair)));
}

template <class V>
V evens(V a, V b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}

template <class V>
V odds(V a, V b) {
  return __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

// Each element of the first or second half, twice.
template <size_t kHalf, class V>
V doubled(V x) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return __builtin_shufflevector(x, x, (kHalf * kWidth / 2 + kIndex / 2)...);
  }(std::make_index_sequence<kWidth>());
}

inline bool any(Ints mask) {
  return __builtin_reduce_or(convert<Vector<int8_t, kWidth>>(mask)) != 0;
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
