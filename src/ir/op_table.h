// The rows of ops.inc, as data.
#pragma once

#include <string_view>

#include "ir/ir.h"

namespace softwarp::ir {

constexpr uint8_t type_bit(Type type) { return 1U << static_cast<uint8_t>(type); }

inline constexpr uint8_t kF32Only = type_bit(Type::F32);
inline constexpr uint8_t kFloats = kF32Only | type_bit(Type::F64);
inline constexpr uint8_t kIntegers =
    type_bit(Type::U32) | type_bit(Type::S32) | type_bit(Type::U64) | type_bit(Type::S64);
inline constexpr uint8_t kNumbers = kIntegers | kFloats;
inline constexpr uint8_t kLogical = kIntegers | type_bit(Type::Pred);
inline constexpr uint8_t kAnyType = kNumbers | kLogical;

struct OpInfo {
  std::string_view name;
  int operands;
  uint8_t types;
  uint8_t traits;
};

inline constexpr OpInfo kOps[] = {
#define SOFTWARP_OP(name, operands, types, traits) {#name, operands, types, traits},
#include "ir/ops.inc"
#undef SOFTWARP_OP
};

constexpr const OpInfo& info_of(Op op) { return kOps[static_cast<uint8_t>(op)]; }

constexpr bool is_access(Op op) { return op == Op::Load || op == Op::Store || op == Op::Atomic; }

// The bytes that one lane of a Load, Store or Atomic touches.
inline uint32_t access_size(const Instruction& access) {
  if (access.op == Op::Atomic) return width_of(access.type) == Width::B32 ? 4 : 8;
  return access.size * (access.op == Op::Load ? access.results.size() : access.operands.size() - 1);
}

// A GPU moves a lane's elements together, and CUB counts on that for a flag beside its value.
inline bool must_not_tear(const Instruction& access) {
  return access.op != Op::Atomic && access_size(access) > access.size &&
         (access.space == Space::Global || access.space == Space::Generic);
}

}  // namespace softwarp::ir
