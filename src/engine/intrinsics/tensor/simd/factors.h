// A and B of a tile, decoded from core matrices. Terms go in pairs, k and k + 1.
#pragma once

#include "engine/intrinsics/tensor/simd/vectors.h"
#include "engine/intrinsics/tensor/tile_product.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {

inline constexpr uint32_t kMostTerms = 128;

// Exponents that stand out in a sum of two.
inline constexpr int16_t kExponentOfZero = -1000;
inline constexpr int16_t kExponentOfAbsent = -1001;  // what a sparse matrix leaves out
inline constexpr int16_t kExponentOfNonFinite = 10000;

// A denormal has the least exponent of its format.
inline Ints exponents_of(Floats values, int32_t least) {
  const Ints magnitudes = bits_of(values) & INT32_MAX;
  const Ints exponents = __builtin_elementwise_max((magnitudes >> 23) - 127, Ints{} + least);
  const Ints finite = magnitudes == 0 ? Ints{} + kExponentOfZero : exponents;
  return magnitudes >= 0x7f800000 ? Ints{} + kExponentOfNonFinite : finite;
}

struct LeftFactor {
  // A sparse A is spread out.
  explicit LeftFactor(const TileProduct& product);

  Floats pair(uint32_t row, uint32_t index) const {
    return repeat<Floats, uint64_t>(&values[row][2 * index]);
  }
  Shorts pair_exponents(uint32_t row, uint32_t index) const {
    return repeat<Shorts, uint32_t>(&exponents[row][2 * index]);
  }

  uint32_t pairs;
  alignas(64) float values[kTileRows][kMostTerms];
  alignas(64) int16_t exponents[kTileRows][kMostTerms];
};

// Each vector holds a pair of terms for column 0, then for column 1, and so on.
struct RightFactor {
  RightFactor(const TileProduct& product, CoreMatrices matrices);

  Floats values[kMostTerms / 2];
  Shorts exponents[kMostTerms / 2];
};

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
