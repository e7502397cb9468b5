// What the arithmetic instructions share: reading operands, and the common modifiers.
#pragma once

#include <initializer_list>
#include <optional>

#include "ptx/lower/arithmetic/word.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

inline Word read_word(Statement& s, size_t index, DataType type) {
  return {s, s.read(s[index], type)};
}

inline bool is_one_of(DataType type, std::initializer_list<DataType> types) {
  for (const DataType other : types) {
    if (type == other) return true;
  }
  return false;
}

// u16 to s64.
inline bool is_integer(DataType type) {
  const TypeKind kind = kind_of(type);
  return (kind == TypeKind::Unsigned || kind == TypeKind::Signed) && bits_of(type) >= 16;
}

inline bool is_untyped(DataType type) {
  return is_one_of(type, {DataType::B16, DataType::B32, DataType::B64});
}

inline void check_type(const Statement& s, DataType type, bool is_allowed) {
  if (!is_allowed) s.invalid("the type ." + std::string(name_of(type)) + " is not allowed here");
}

inline std::optional<ir::Rounding> as_rounding(std::optional<size_t> choice) {
  if (!choice) return std::nullopt;
  return static_cast<ir::Rounding>(*choice);
}

inline std::optional<ir::Rounding> take_rounding(Statement& s) {
  return as_rounding(s.take_one_of({"rn", "rz", "rm", "rp"}));
}

inline ir::Rounding expect_rounding(Statement& s) {
  return static_cast<ir::Rounding>(s.expect_one_of({"rn", "rz", "rm", "rp"}));
}

// Takes a modifier that came with a later target or version.
inline bool take_since(Statement& s, std::string_view modifier, uint32_t sm, uint32_t version) {
  const bool present = s.take(modifier);
  if (present) s.require(sm, version);
  return present;
}

inline CostClass cost_of_approximation(DataType type, bool flush) {
  return flush || type == DataType::F64 ? CostClass::Special : CostClass::ScaledSpecial;
}

// The floating-point halves of the instructions that also take integers.
void lower_float_arithmetic(Statement& s, ir::Op op, DataType type);
void lower_float_sign(Statement& s, ir::Op op, DataType type);
void lower_float_extremum(Statement& s, ir::Op op, DataType type);
void lower_float_division(Statement& s, DataType type);

}  // namespace softwarp::ptx::lower
