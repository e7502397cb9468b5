// Adds the product of two decoded factors to a tile.
#pragma once

#include "engine/intrinsics/tensor/simd/factors.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {

// The columns of C or D. Floating-point numbers are held as the bits of an f32.
using Tile = std::array<Ints, kTileColumns>;

void add_product(const ir::MatrixProduct& form, SumRule rule, const LeftFactor& a,
                 const RightFactor& b, Tile& tile);

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
