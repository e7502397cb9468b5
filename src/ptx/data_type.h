// PTX's types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/ir.h"

namespace softwarp::ptx {

// Packed covers the vectors of integers, such as u16x2; every floating format is Float.
enum class TypeKind : uint8_t { Pred, Bits, Unsigned, Signed, Packed, Float };

// X(Name, spelling, bits, kind)
// clang-format off
#define SOFTWARP_DATA_TYPES(X) \
  X(Pred, "pred", 1, Pred) \
  X(B1, "b1", 1, Bits) X(B8, "b8", 8, Bits) X(B16, "b16", 16, Bits) X(B32, "b32", 32, Bits) \
  X(B64, "b64", 64, Bits) X(B128, "b128", 128, Bits) \
  X(U2, "u2", 2, Unsigned) X(U4, "u4", 4, Unsigned) X(U8, "u8", 8, Unsigned) \
  X(U16, "u16", 16, Unsigned) X(U32, "u32", 32, Unsigned) X(U64, "u64", 64, Unsigned) \
  X(S2, "s2", 2, Signed) X(S4, "s4", 4, Signed) X(S8, "s8", 8, Signed) \
  X(S16, "s16", 16, Signed) X(S32, "s32", 32, Signed) X(S64, "s64", 64, Signed) \
  X(U16x2, "u16x2", 32, Packed) X(S16x2, "s16x2", 32, Packed) \
  X(F16, "f16", 16, Float) X(F16x2, "f16x2", 32, Float) X(BF16, "bf16", 16, Float) \
  X(BF16x2, "bf16x2", 32, Float) X(TF32, "tf32", 32, Float) X(F32, "f32", 32, Float) \
  X(F32x2, "f32x2", 64, Float) X(F64, "f64", 64, Float) \
  X(E4M3, "e4m3", 8, Float) X(E5M2, "e5m2", 8, Float) X(E2M3, "e2m3", 6, Float) \
  X(E3M2, "e3m2", 6, Float) X(E2M1, "e2m1", 4, Float) X(UE8M0, "ue8m0", 8, Float) \
  X(UE4M3, "ue4m3", 8, Float) \
  X(E4M3x2, "e4m3x2", 16, Float) X(E5M2x2, "e5m2x2", 16, Float) X(E2M3x2, "e2m3x2", 16, Float) \
  X(E3M2x2, "e3m2x2", 16, Float) X(E2M1x2, "e2m1x2", 8, Float) X(UE8M0x2, "ue8m0x2", 16, Float) \
  X(E4M3x4, "e4m3x4", 32, Float) X(E5M2x4, "e5m2x4", 32, Float) X(E2M3x4, "e2m3x4", 32, Float) \
  X(E3M2x4, "e3m2x4", 32, Float) X(E2M1x4, "e2m1x4", 16, Float) X(S2F6x2, "s2f6x2", 16, Float)
// clang-format on

enum class DataType : uint8_t {
#define SOFTWARP_NAME(name, spelling, bits, kind) name,
  SOFTWARP_DATA_TYPES(SOFTWARP_NAME)
#undef SOFTWARP_NAME
};

struct DataTypeRow {
  std::string_view spelling;
  uint8_t bits;
  TypeKind kind;
};

inline constexpr DataTypeRow kDataTypes[] = {
#define SOFTWARP_ROW(name, spelling, bits, kind) {spelling, bits, TypeKind::kind},
    SOFTWARP_DATA_TYPES(SOFTWARP_ROW)
#undef SOFTWARP_ROW
};

constexpr const DataTypeRow& row_of(DataType type) {
  return kDataTypes[static_cast<uint8_t>(type)];
}
constexpr std::string_view name_of(DataType type) { return row_of(type).spelling; }
constexpr uint32_t bits_of(DataType type) { return row_of(type).bits; }
constexpr uint32_t bytes_of(DataType type) { return (bits_of(type) + 7) / 8; }
constexpr TypeKind kind_of(DataType type) { return row_of(type).kind; }
constexpr bool is_signed(DataType type) { return kind_of(type) == TypeKind::Signed; }
constexpr bool is_float(DataType type) { return kind_of(type) == TypeKind::Float; }

// The IR type that holds it. Formats that the IR lacks are unsigned bits.
constexpr ir::Type ir_type(DataType type) {
  if (type == DataType::Pred) return ir::Type::Pred;
  if (type == DataType::F32) return ir::Type::F32;
  if (type == DataType::F64) return ir::Type::F64;
  if (bits_of(type) >= 64) return is_signed(type) ? ir::Type::S64 : ir::Type::U64;
  return is_signed(type) ? ir::Type::S32 : ir::Type::U32;
}
constexpr ir::Width width_of(DataType type) { return ir::width_of(ir_type(type)); }

// B8 to B128.
constexpr DataType untyped(uint32_t bits) {
  if (bits <= 8) return DataType::B8;
  if (bits <= 16) return DataType::B16;
  if (bits <= 32) return DataType::B32;
  return bits <= 64 ? DataType::B64 : DataType::B128;
}

// From its spelling, without the dot.
constexpr std::optional<DataType> find_data_type(std::string_view spelling) {
  uint8_t index = 0;
  for (const DataTypeRow& row : kDataTypes) {
    if (row.spelling == spelling) return static_cast<DataType>(index);
    ++index;
  }
  return std::nullopt;
}

}  // namespace softwarp::ptx
