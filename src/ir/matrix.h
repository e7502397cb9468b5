// The options of the tensor-core intrinsics.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// Formats of 6 bits, and E2M1InByte, take a byte each.
enum class Element : uint8_t {
  B1,
  U4,
  S4,
  U8,
  S8,
  S32,
  E2M1,
  E2M1InByte,
  E2M3,
  E3M2,
  E4M3,
  E5M2,
  F16,
  BF16,
  TF32,
  F32,
  F64,
};

constexpr uint32_t bits_of(Element element) {
  using enum Element;
  if (element == B1) return 1;
  if (element == U4 || element == S4 || element == E2M1) return 4;
  if (element == F16 || element == BF16) return 16;
  if (element == S32 || element == TF32 || element == F32) return 32;
  return element == F64 ? 64 : 8;
}
constexpr bool is_integer(Element element) { return element <= Element::S32; }

// Of one 16 x 8 tile.
constexpr uint32_t accumulator_registers(Element element) {
  return element == Element::F16 ? 2 : 4;
}

// D = A * B + C, for 16 rows of A.
struct MatrixProduct {
  Element a = Element::F16;
  Element b = Element::F16;
  Element c = Element::F32;  // of D too, except in the quad product
  uint8_t a_registers = 0;   // 2 or 4; in f64, 1 to 8
  uint8_t selector = 0;      // which lanes hold the metadata of a sparse A
  uint8_t scale_count = 0;   // block scales for each row of A and column of B
  bool is_sparse : 1 = false;
  bool saturates : 1 = false;
  bool uses_xor : 1 = false;          // for B1; else it uses and
  bool has_ue4m3_scales : 1 = false;  // else ue8m0
  bool negates : 1 = false;
  bool a_in_memory : 1 = false;
  bool transposes_a : 1 = false;  // M, rather than K, is contiguous
  bool transposes_b : 1 = false;
};

// How ldmatrix and stmatrix arrange the rows that they move.
enum class RowLayout : uint8_t {
  Plain,
  TransposedHalves,  // 8 rows of 16-bit elements
  TransposedBytes,   // 16 rows of bytes for a load, and 8 for a store
};

}  // namespace softwarp::ir
