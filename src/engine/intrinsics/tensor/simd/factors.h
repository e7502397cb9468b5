// A and B of a tile, decoded from core matrices. The exponents of terms k and k + 1 make a pair.
#pragma once

#include "engine/intrinsics/tensor/simd/vectors.h"
#include "engine/intrinsics/tensor/tile_product.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {

inline constexpr uint32_t kMostTerms = SumRule::kAllTerms;
inline constexpr uint32_t kMostScales = 6;

// Exponents that stand out in a sum of four. A denormal has the least exponent of its format.
inline constexpr int16_t kExponentOfZero = -2000;
inline constexpr int16_t kExponentOfAbsent = -2001;  // what a sparse matrix leaves out
inline constexpr int16_t kExponentOfNonFinite = 10000;

// A coarse number is a multiple of this step, and below this limit in size.
inline constexpr float kCoarseStep = 0.125F, kCoarseLimit = 32;

// A block scale, in two parts because f32 does not hold the product of two.
template <class Significand, class Exponent>
struct Scale {
  Significand significand;
  Exponent exponent;
};

// What A or B of one tile is made from.
struct Source {
  const ir::MatrixProduct& form;
  SumRule rule;
  CoreMatrices matrices;
  const ScaleCodes* scales;
};

enum class RowOrder : uint8_t { Natural, Fragment };

struct LeftFactor {
  // A sparse A is spread out, by the metadata of its 16 rows.
  LeftFactor(const Source& source, const uint64_t* metadata, RowOrder order);

  uint32_t terms;
  bool is_coarse;  // all its numbers are, C is f32, and there are no block scales
  Floats values[kMostTerms];
  ShortPairs exponents[kMostTerms / 2];
  Scale<Floats, Ints> scales[kMostScales];
};

struct RightFactor {
  explicit RightFactor(const Source& source);

  // A column's terms are padded, so that the columns do not meet in a few sets of the cache.
  alignas(64) float values[kTileColumns][kMostTerms + kWidth];
  alignas(64) int16_t exponents[kTileColumns][kMostTerms + kWidth];
  Scale<float, int32_t> scales[kTileColumns][kMostScales];
};

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
