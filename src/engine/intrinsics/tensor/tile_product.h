// The arithmetic of 16 x 8 tiles, with the H100's rounding.
#pragma once

#include <span>

#include "engine/intrinsics/tensor/core_matrix.h"
#include "ir/matrix.h"
#include "support/host/cpu.h"

namespace softwarp::engine::intrinsics {

inline constexpr uint32_t kTileRows = 16;
inline constexpr uint32_t kTileColumns = 8;

using CoreMatrices = std::span<const CoreMatrix* const>;

struct BlockScales {
  float of_rows[kTileRows][4];
  float of_columns[kTileColumns][4];
};

// D = A * B + C, for tiles that lie side by side and share A.
struct TileProduct {
  ir::MatrixProduct form;
  CoreMatrices a;  // the upper rows, the lower rows, then the next 16 bytes of each
  CoreMatrices b;  // tile after tile; a row of a core matrix is part of a column of B
  const void* const* c;
  void* const* d;
  const uint32_t* metadata = nullptr;
  const BlockScales* scales = nullptr;
  uint32_t accumulating = ~0U;  // the other lanes take C as zero
};

// simd/ is compiled once for each.
namespace avx2 {
void multiply(const TileProduct& product);
}
namespace avx512 {
void multiply(const TileProduct& product);
}

inline void multiply_tiles(const TileProduct& product) {
  static const bool is_wide = host::has_avx512();
  (is_wide ? avx512::multiply : avx2::multiply)(product);
}

}  // namespace softwarp::engine::intrinsics
