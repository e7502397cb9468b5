// The vectors of a tile product. A lane is one of the tile's 16 rows, so a vector holds one term of
// A or one column of D, and B's numbers are broadcast.
#pragma once

#include "engine/intrinsics/tensor/core_matrix.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {

inline constexpr uint32_t kWidth = 16;
using Doubles = Vector<double, kWidth>;
using Floats = Vector<float, kWidth>;
using Halves = Vector<_Float16, kWidth>;
using Ints = Vector<int32_t, kWidth>;
using Words = Vector<uint32_t, kWidth>;
using Shorts = Vector<int16_t, kWidth>;
using ShortPairs = Vector<int16_t, 2 * kWidth>;

template <class To, class From>
[[gnu::always_inline]] inline To convert(From numbers) {
  return __builtin_convertvector(numbers, To);
}

template <class To, class From>
[[gnu::always_inline]] inline To as(From bits) {
  return __builtin_bit_cast(To, bits);
}

template <class V>
[[gnu::always_inline]] inline V max(V a, V b) {
  return __builtin_elementwise_max(a, b);
}

template <class V>
[[gnu::always_inline]] inline V min(V a, V b) {
  return __builtin_elementwise_min(a, b);
}

[[gnu::always_inline]] inline bool any(Ints flags) {
  return as<uint16_t>(convert<bool __attribute__((ext_vector_type(kWidth)))>(flags)) != 0;
}

// The lanes that are no multiples of `step`, a power of two, or not below `limit` in size.
[[gnu::always_inline]] inline Ints is_off_grid(Floats numbers, float step, float limit) {
  const Floats sizes = __builtin_elementwise_abs(numbers);
  const float shift = step * 0x1p23F;
  return (sizes + shift - shift != sizes) | (sizes >= limit);
}

// Lane i of the result is lane kSource(i) of a and b, one after the other.
template <auto kSource, class V>
[[gnu::always_inline]] inline V shuffle(V a, V b) {
  return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(a, b, kSource(kLane)...);
  }(std::make_index_sequence<kWidth>());
}

// Transposes each 4 x 4 square that the same four lanes of the vectors make. From rows of four
// words, one after the other, that makes a vector of each word, with the rows in *fragment order*.
[[gnu::always_inline]] inline std::array<Ints, 4> transpose_squares(Ints a, Ints b, Ints c,
                                                                    Ints d) {
  constexpr auto kLow = [](size_t i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kWidth; };
  constexpr auto kHigh = [](size_t i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kWidth + 2; };
  const Ints low_ac = shuffle<kLow>(a, c), high_ac = shuffle<kHigh>(a, c);
  const Ints low_bd = shuffle<kLow>(b, d), high_bd = shuffle<kHigh>(b, d);
  return {shuffle<kLow>(low_ac, low_bd), shuffle<kHigh>(low_ac, low_bd),
          shuffle<kLow>(high_ac, high_bd), shuffle<kHigh>(high_ac, high_bd)};
}

// The four words of each row of two core matrices, or of two registers of a fragment.
[[gnu::always_inline]] inline std::array<Ints, 4> words_of(const void* upper, const void* lower) {
  const auto half = [](const void* matrix, size_t index) {
    return load<Ints>(static_cast<const std::byte*>(matrix) + index * sizeof(Ints));
  };
  return transpose_squares(half(upper, 0), half(upper, 1), half(lower, 0), half(lower, 1));
}

// The row of a lane in fragment order, and also the lane of a row.
constexpr size_t fragment_row(size_t lane) { return lane % 4 * 4 + lane / 4; }

// The low or the high half of each lane.
[[gnu::always_inline]] inline Shorts half_of(Ints words, size_t index) {
  return convert<Shorts>(as<Words>(words) >> (16 * index));
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
