// What the lowering of asynchronous instructions and their intrinsics agree on.
#pragma once

#include <cstdint>

#include "ir/ir.h"

namespace softwarp::ir {

// The word of an mbarrier, which is also the state that an arrival returns.
struct MbarrierWord {
  uint64_t pending : 20;
  uint64_t expected : 20;
  uint64_t bytes_due : 23;  // wraps below zero when bytes come before they are expected
  uint64_t parity : 1;      // of the current phase
};
inline constexpr uint32_t kMbarrierCountBits = 20;
inline constexpr uint32_t kMbarrierParityBit = 63;

// Bulk copies move whole units of this many bytes.
inline constexpr uint32_t kBulkUnit = 16;

// In the order of tensormap.replace's numbers.
enum class ElementType : uint8_t {
  U8,
  U16,
  U32,
  S32,
  U64,
  S64,
  F16,
  F32,
  F32Ftz,
  F64,
  BF16,
  TF32,
  TF32Ftz,
  U4,
  // In shared memory, each 16 of these take 16 bytes. Only tensor maps have the last three.
  PaddedU4,
  PaddedU6
};

constexpr uint32_t size_of(ElementType type) {
  using enum ElementType;
  if (type == U8) return 1;
  if (type == U16 || type == F16 || type == BF16) return 2;
  return type == U64 || type == S64 || type == F64 ? 8 : 4;
}

constexpr bool is_padded(ElementType type) { return type >= ElementType::PaddedU4; }

// Of an element in global memory, and of its place in shared memory.
constexpr uint32_t bits_in_tensor(ElementType type) {
  if (type < ElementType::U4) return 8 * size_of(type);
  return type == ElementType::PaddedU6 ? 6 : 4;
}
constexpr uint32_t bits_in_box(ElementType type) {
  return is_padded(type) ? 8 : bits_in_tensor(type);
}

// How a tensor copy chooses its rows.
enum class TensorMode : uint8_t {
  Tile,
  Im2col,
  Rows,    // gather4 and scatter4: a column, and four rows
  Wide,    // im2col along the width alone, with a halo at the end
  Wide128  // the same for 128 pixels, with a halo after each 32
};

constexpr uint32_t coordinates_of(TensorMode mode, uint32_t rank) {
  return mode == TensorMode::Rows ? 5 : rank;
}
// The operands that follow them in a load.
constexpr uint32_t offsets_of(TensorMode mode, uint32_t rank) {
  return mode >= TensorMode::Wide ? 2 : mode == TensorMode::Im2col ? rank - 2 : 0;
}

// How a copy joins its destination. Tensor copies take the type from their map.
struct Reduction {
  Combine combine = Combine::Exchange;  // a plain copy
  ElementType type = ElementType::U8;

  static Reduction of(const Instruction& call) { return {call.combine, call.options.element}; }
};

// Our contents of the opaque CUtensorMap. Each field holds what tensormap.replace gives it.
struct TensorMap {
  static constexpr uint32_t kMaxRank = 5;
  static constexpr uint64_t kMagic = 0x70616d726f736e74;

  uint64_t address;
  uint64_t unused;  // CUTLASS clears a bit of this word
  uint64_t magic;
  uint64_t strides[kMaxRank - 1];  // in bytes, from the second dimension on
  uint32_t sizes[kMaxRank];        // 0 stands for 2^32
  uint16_t box[kMaxRank];          // im2col: the channels, then the pixels
  int16_t lower_corner[kMaxRank - 2];
  int16_t upper_corner[kMaxRank - 2];
  uint8_t steps[kMaxRank];
  uint8_t last_dimension;  // the rank less one
  ElementType type;
  uint8_t interleave;  // 1 and 2: 16 and 32 bytes
  uint8_t swizzle;     // 1 to 4: over 32, 64, 128 and 96 bytes
  uint8_t atomicity;   // what a swizzle moves: 16 bytes, 32, 32 with their halves flipped, or 64
  uint8_t fills_with_nan;
  TensorMode mode;  // Tile serves Rows too
};
inline constexpr uint32_t kTensorMapSize = 128;
inline constexpr uint32_t kTensorMapAlignment = 64;
inline constexpr uint32_t kBoxAlignment = 128;  // of a tensor copy's shared memory
static_assert(sizeof(TensorMap) <= kTensorMapSize);

}  // namespace softwarp::ir
