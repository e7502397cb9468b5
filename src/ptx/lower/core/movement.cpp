// mov, and conversions of addresses.
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Space;

// The type of each element when a vector stands for one value of `type`.
DataType part_type(const Statement& s, const Operand& vector, DataType type) {
  if (kind_of(type) != TypeKind::Bits || (vector.count != 2 && vector.count != 4) ||
      bits_of(type) < 8 * vector.count) {
    s.invalid("packs and unpacks 2 or 4 whole bytes or more, with a .b type");
  }
  s.elements(vector, vector.count);
  return untyped(bits_of(type) / vector.count);
}

Value pack(Statement& s, std::span<const Operand> parts, DataType part, ir::Width width) {
  Value whole;
  for (size_t i = 0; i < parts.size(); ++i) {
    Value value = s.read_element(parts[i], part);
    if (width == ir::Width::B64) value = s.widen(value);
    whole = i == 0 ? value : s.bit_or(whole, s.shl(value, imm32(i * bits_of(part))));
  }
  return whole;
}

void unpack(Statement& s, std::span<const Operand> parts, DataType part, Value whole) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].is(OperandKind::Sink)) continue;
    s.write(parts[i], part, i == 0 ? whole : s.shr(whole, imm32(i * bits_of(part))));
  }
}

bool is_packed(const Operand& operand) {
  return operand.is(OperandKind::Vector) && operand.count != 1;
}

void move_128(Statement& s) {
  std::pair<Value, Value> halves;
  if (is_packed(s[1])) {
    const DataType part = part_type(s, s[1], B128);
    halves = {pack(s, s[1].elements().first(s[1].count / 2), part, ir::Width::B64),
              pack(s, s[1].elements().last(s[1].count / 2), part, ir::Width::B64)};
  } else {
    halves = s.read_128(s[1]);
  }
  if (!is_packed(s[0])) return s.write_128(s[0], halves.first, halves.second);
  const DataType part = part_type(s, s[0], B128);
  unpack(s, s[0].elements().first(s[0].count / 2), part, halves.first);
  unpack(s, s[0].elements().last(s[0].count / 2), part, halves.second);
}

Space expect_space(Statement& s) {
  const Space space = s.take_space();
  if (space == Space::Generic) s.invalid("needs a state space");
  if (space == Space::Param) s.require(70, 77);
  return space;
}

Value in_window(Statement& s, Value address, Space space) {
  return s.eq(s.high_half(address), imm32(window_of(space) >> 32));
}

}  // namespace

void lower_mov(Statement& s) {
  s.costs_as(CostClass::Free);
  const uint32_t count = s.take_vector_size();
  DataType type = s.type({Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64});
  s.expect_operands(2);
  s.check(count * bytes_of(type) <= 16, "the vector is too long");
  s.check(bits_of(type) != 32 || s[1].displacement != Displacement::None ||
              !s[1].is(OperandKind::Global) || s.frame().space_of(s[1]) != Space::Global,
          "the address of a .global variable needs 64 bits");
  if (type == S16) type = U16;
  if (type == B128) {
    s.require(70, 83);
    move_128(s);
  } else if (count != 1) {
    s.write_vector(s[0], type, s.read_vector(s[1], count, type));
  } else {
    // A vector of one register packs into a register.
    const auto alone = [&](size_t index) -> const Operand& {
      const bool is_wrapped =
          s[index].is(OperandKind::Vector) && kind_of(type) == TypeKind::Bits &&
          (index == 0 ? !s[1].is(OperandKind::Vector) : s[0].is(OperandKind::Register));
      return is_wrapped ? s.elements(s[index], 1)[0] : s[index];
    };
    const Value value = is_packed(s[1])
                            ? pack(s, s[1].elements(), part_type(s, s[1], type), width_of(type))
                            : s.read_any(alone(1), type);
    if (is_packed(s[0])) return unpack(s, s[0].elements(), part_type(s, s[0], type), value);
    s.write(alone(0), type, value);
  }
}

void lower_cvta(Statement& s) {
  s.costs_as(CostClass::Free);
  const bool from_generic = s.take("to");
  Space space = expect_space(s);
  const DataType type = s.type({U32, U64});
  s.check(type == U64, "generic addresses have 64 bits");
  s.expect_operands(2);
  if (s[1].is(OperandKind::Local) || s[1].is(OperandKind::Global)) {
    if (from_generic) s.invalid("needs a register");
    const Operand bracketed{.kind = OperandKind::Address, .count = 1, .first = &s[1]};
    space = s.address(bracketed, space).space;  // a function's parameter is on its stack
  }
  Value address = s.read_any(s[1], type);
  const Value window = imm_like(address, window_of(space));
  if (window.bits != 0) address = from_generic ? s.sub(address, window) : s.add(address, window);
  s.write(s[0], type, address);
}

void lower_isspacep(Statement& s) {
  const Space space = expect_space(s);
  s.expect_operands(2);
  const bool is_narrow = s[1].is(OperandKind::Register) && bits_of(s[1].type) == 32;
  const Value address = s.widen(s.read_any(s[1], is_narrow ? U32 : U64));
  if (space == Space::Global) {  // which holds the window of parameters
    const Value on_chip =
        s.bit_or(in_window(s, address, Space::Shared), in_window(s, address, Space::Local));
    return s.write_predicate(s[0],
                             s.bit_not(s.bit_or(on_chip, in_window(s, address, Space::Const))));
  }
  Value holds = in_window(s, address, space);
  if (space == Space::Shared && s.header().sm >= 90) {
    const Value offset = s.sub(s.low_half(address), s.special(ir::Special::SharedBase));
    holds = s.bit_and(holds, s.below(offset, imm32(1U << ir::kClusterRankShift)));
  }
  s.write_predicate(s[0], holds);
}

}  // namespace softwarp::ptx::lower
