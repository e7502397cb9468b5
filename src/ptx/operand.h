// An instruction's operand, with its names resolved.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ptx/data_type.h"

namespace softwarp::ptx {

enum class OperandKind : uint8_t {
  Register,  // `index` in its function, declared as `type`
  Integer,   // `value`
  Float32,   // the bits are in `value`
  Float64,   // the same; a decimal literal is one too
  Local,     // a variable or parameter of the function: `index`, plus `value` bytes
  Global,    // a variable or function of the module: `index`, plus `value` bytes
  Special,   // %tid.x and the like
  Label,     // a label, a list of targets or a prototype
  Sink,      // _
  Vector,    // {a, b, ...}
  Pair,      // a|b
  Address,   // [a + value] or [a, b, ...]
  List,      // (a, b, ...)
};

// What follows a name: nothing, +4 or [1].
enum class Displacement : uint8_t { None, Offset, Index };

struct Operand {
  OperandKind kind = OperandKind::Sink;
  DataType type = DataType::B32;
  bool inverted = false;  // !p
  bool minus = false;     // -r, in a video instruction
  Displacement displacement = Displacement::None;
  char selector_text[7] = {};
  uint32_t index = 0;
  uint32_t count = 0;
  bool is_component = false;  // v.x
  int64_t value = 0;
  const Operand* first = nullptr;

  bool is(OperandKind other) const { return kind == other; }
  // What a Vector, Pair, Address or List holds; or the register that indexes a variable.
  std::span<const Operand> elements() const { return {first, count}; }
  // "b0" of r.b0, "h10" of r.h10, or nothing.
  std::string_view selector() const { return selector_text; }
};

}  // namespace softwarp::ptx
