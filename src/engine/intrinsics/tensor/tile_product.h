// The arithmetic of tensor cores, in tiles of 16 rows and 8 columns.
#pragma once

#include <array>
#include <span>

#include "engine/intrinsics/tensor/core_matrix.h"
#include "engine/intrinsics/tensor/sum_rule.h"
#include "ir/matrix.h"
#include "support/host/cpu.h"

namespace softwarp::engine::intrinsics {

inline constexpr uint32_t kTileRows = 16;
inline constexpr uint32_t kTileColumns = 8;

using CoreMatrices = std::span<const CoreMatrix* const>;

// The ue8m0 or ue4m3 block scales of one row of A or one column of B, in the order of K.
using ScaleCodes = std::array<uint8_t, 8>;

// D = A * B + C, for tiles that lie side by side and share A. C and D are fragments in registers.
struct TileProduct {
  ir::MatrixProduct form;
  SumRule rule;
  CoreMatrices a;  // the upper rows, the lower rows, then the next 16 bytes of each
  CoreMatrices b;  // tile after tile; a row of a core matrix is part of a column of B
  const void* const* c;
  void* const* d;
  const uint32_t* metadata = nullptr;  // the lanes of its register
  uint32_t accumulating = ~0U;         // the other lanes take C as zero
  const ScaleCodes* row_scales = nullptr;
  const ScaleCodes* column_scales = nullptr;
};

// D = A * B + D, for a D in memory.
struct RowProduct {
  ir::MatrixProduct form;
  uint32_t rows = 0, columns = 0;  // whole tiles
  const CoreMatrix* a = nullptr;   // for each 16 rows, as in TileProduct
  const CoreMatrix* b = nullptr;   // as in TileProduct
  // d[column * stride + row]. An f16 takes the low half of its word.
  uint32_t* d = nullptr;
  size_t stride = 0;
  bool accumulates = false;
  uint8_t d_shift = 0;                 // D is first divided by two to this power
  const uint64_t* metadata = nullptr;  // for each row, its positions of two bits in the order of K
  const ScaleCodes* row_scales = nullptr;
  const ScaleCodes* column_scales = nullptr;
  uint32_t depth = 2;  // the core matrices that a stored row of A passes through
  SumRule rule;
};

// simd/ is compiled once for each.
namespace avx2 {
void multiply(const TileProduct& product);
void multiply(const RowProduct& product);
}  // namespace avx2
namespace avx512 {
void multiply(const TileProduct& product);
void multiply(const RowProduct& product);
}  // namespace avx512

inline void multiply_tiles(const TileProduct& product) {
  static const bool is_wide = host::has_avx512();
  is_wide ? avx512::multiply(product) : avx2::multiply(product);
}

inline void multiply_rows(const RowProduct& product) {
  host::has_avx512() ? avx512::multiply(product) : avx2::multiply(product);
}

}  // namespace softwarp::engine::intrinsics
