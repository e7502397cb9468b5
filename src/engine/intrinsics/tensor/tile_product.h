// The arithmetic of one 16 x 8 tile, with the H100's rounding.
#pragma once

#include <array>

#include "engine/intrinsics/tensor/factors.h"

namespace softwarp::engine::intrinsics {

// C or D. Floating-point numbers are held as the bits of an f32.
struct Tile {
  static constexpr uint32_t registers_for(ir::Element element) {
    return element == ir::Element::F16 ? 2 : 4;
  }
  static Tile from_registers(ir::Element element, const void* const* registers);
  void to_registers(ir::Element element, void* const* registers) const;

  std::array<Ints, kTileRows> rows;
};

// tile += a * b
void accumulate(const ir::MatrixProduct& product, const LeftFactor& a, const RightFactor& b,
                Tile& tile);
// The same for single bits, which need no decoding.
void accumulate_bits(const ir::MatrixProduct& product, CoreMatrices a, CoreMatrices b, Tile& tile);

}  // namespace softwarp::engine::intrinsics
