// A and B of a 16 x 8 product, decoded from core matrices.
#pragma once

#include <array>
#include <bit>
#include <span>

#include "engine/intrinsics/tensor/core_matrix.h"
#include "ir/matrix.h"

namespace softwarp::engine::intrinsics {

inline constexpr uint32_t kTileRows = 16;
inline constexpr uint32_t kTileColumns = 8;
inline constexpr uint32_t kMostTerms = 64;

// Exponents that stand out in a sum of two.
inline constexpr int32_t kExponentOfZero = -1000;
inline constexpr int32_t kExponentOfNonFinite = 10000;

// A vector holds a row of B, C or D in this order of columns, as two registers of C do.
inline constexpr std::array<uint32_t, kTileColumns> kColumnOrder = {0, 2, 4, 6, 1, 3, 5, 7};

using CoreMatrices = std::span<const CoreMatrix* const>;

// A denormal has the least exponent of its format.
inline Ints exponents_of(Floats values, int32_t least) {
  const Ints magnitudes = std::bit_cast<Ints>(values) & 0x7fffffff;
  const Ints exponents = __builtin_elementwise_max((magnitudes >> 23) - 127, Ints{} + least);
  const Ints finite = magnitudes == 0 ? Ints{} + kExponentOfZero : exponents;
  return magnitudes >= 0x7f800000 ? Ints{} + kExponentOfNonFinite : finite;
}

struct LeftFactor {
  // In the order of a fragment's registers: upper rows, lower rows, then the next 16 bytes of each.
  LeftFactor(const ir::MatrixProduct& product, CoreMatrices matrices);

  // Finds the row of B that each stored element of a sparse A meets.
  void read_metadata(const ir::MatrixProduct& product, const uint32_t* lanes);
  void scale(uint32_t row, uint32_t first, uint32_t count, float factor);

  uint32_t terms;
  alignas(32) float values[kTileRows][kMostTerms];
  alignas(32) int32_t exponents[kTileRows][kMostTerms];
  uint8_t partners[kTileRows][kMostTerms];
};

struct RightFactor {
  // A core matrix has a column of B in each row.
  RightFactor(const ir::MatrixProduct& product, CoreMatrices matrices);

  void scale(uint32_t first, uint32_t count, Floats factors);

  Floats values[2 * kMostTerms];
  Ints exponents[2 * kMostTerms];
};

}  // namespace softwarp::engine::intrinsics
