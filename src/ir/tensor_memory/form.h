// The options of the intrinsics of tensor memory.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// Lanes by bits, of a load or a store.
enum class TransferShape : uint8_t { k32x32, k16x32Twice, k16x64, k16x128, k16x256 };

// Rows by bits, of a copy from shared memory. Fewer than 128 rows go to several quarters: 64 to
// quarters 0 and 1 and again to 2 and 3 (apart), or each 32 to two neighbours (adjacent).
enum class CopyShape : uint8_t {
  k128x256,
  k4x256,
  k128x128,
  k64x128Apart,
  k64x128Adjacent,
  k32x128
};

// What an instruction descriptor's fields mean. The last two multiply packed fp4, with a scale for
// so many terms.
enum class ProductKind : uint8_t { F16, TF32, F8F6F4, I8, ScaledF8F6F4, F4By32, F4By16 };

constexpr bool is_scaled(ProductKind kind) { return kind >= ProductKind::ScaledF8F6F4; }

struct TensorMemoryForm {
  TransferShape transfer = TransferShape::k32x32;
  uint8_t doublings : 4 = 0;  // of that shape, along the columns
  uint8_t d_shift : 4 = 0;    // a product first divides D by 2 to this power
  bool packs = false;         // a register has the low halves of two cells
  CopyShape copy = CopyShape::k128x256;
  ProductKind kind = ProductKind::F16;
  bool is_paired = false;      // both blocks of a pair take part
  bool is_stationary = false;  // .ws
  bool has_k96 = false;        // the target has products of 96 terms
};

}  // namespace softwarp::ir
